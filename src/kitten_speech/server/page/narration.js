// One text on its way through the server.

import { call, eventsOf, requestBody } from "./api.js";
import { Recording } from "./playback.js";

const CHARS_PER_SECOND = 15; // for the progress of speech that has no word times

// The server counts code points, and JavaScript counts UTF-16 units.
function placesOfCodePoints(text) {
  const places = [0];
  for (const character of text) places.push(places.at(-1) + character.length);
  return places;
}

function samplesOf(base64) {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return new Int16Array(bytes.buffer);
}

export class Narration {
  words = []; // each with its start and end in the audio, and its place in the text
  charactersDone = 0;
  firstAudioS = null;
  wasCutShort = false;
  leavesWordsOut = false;
  #places;
  #leave = new AbortController();
  #startedAt = performance.now();

  constructor(text, model, seed) {
    this.text = text;
    this.seed = seed;
    this.recording = new Recording(model.sample_rate);
    this.#places = placesOfCodePoints(text);
  }

  get elapsedS() {
    return (performance.now() - this.#startedAt) / 1000;
  }

  get wasStopped() {
    return this.#leave.signal.aborted;
  }

  stop() {
    this.#leave.abort();
  }

  // Throws when it fails or is stopped. The recording then has what had come.
  async run(fields, onChange) {
    try {
      await this.#receive(fields, onChange);
    } finally {
      this.recording.isGrowing = false;
    }
  }

  async #receive(fields, onChange) {
    const request = { input: this.text, ...fields, response_format: "pcm", stream_format: "sse" };
    const options = { method: "POST", body: requestBody(request, this.seed), signal: this.#leave.signal };
    const response = await call("page/speech", options);
    this.seed = response.headers.get("x-seed");
    this.leavesWordsOut = response.headers.get("x-ignored")?.includes("foreign_words") ?? false;
    for await (const event of eventsOf(response)) {
      this.#leave.signal.throwIfAborted();
      this.#take(event, fields.word_timestamps);
      onChange();
    }
  }

  #take(event, hasWordTimes) {
    if (event.type === "speech.audio.delta") {
      this.firstAudioS ??= this.elapsedS;
      this.recording.add(samplesOf(event.audio));
      if (!hasWordTimes) this.charactersDone = Math.min(this.recording.seconds * CHARS_PER_SECOND, this.text.length - 1);
    } else if (event.type === "speech.audio.words") {
      for (const { start, end, offset, length } of event.words.filter((each) => "offset" in each)) {
        this.words.push({ start, end, from: this.#places[offset], to: this.#places[offset + length] });
      }
      this.charactersDone = this.words.at(-1)?.to ?? 0;
    } else if (event.type === "speech.audio.done") {
      this.charactersDone = this.text.length;
      this.wasCutShort = event.finish_reason === "length";
    }
  }
}
