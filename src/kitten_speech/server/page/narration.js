// One text on its way through the server, in as many requests as its length needs.

import { call, eventsOf, requestBody } from "./api.js";
import { Recording } from "./playback.js";
import { split } from "./text.js";

const GAP_S = 0.3; // between two requests
const CHARS_PER_SECOND = 15; // for the progress of speech that has no word times

// The server counts the code points of a part's input. The text counts UTF-16 units, and lacks the tags put in front.
function placesOfCodePoints({ input, end }) {
  const places = [end - input.length];
  for (const character of input) places.push(places.at(-1) + character.length);
  return places;
}

export class Narration {
  words = []; // each with its start and end in the audio, and its place in the text
  charactersDone = 0;
  firstAudioS = null;
  wasCutShort = false;
  #model;
  #leave = new AbortController();
  #startedAt = performance.now();

  constructor(text, model, seed) {
    this.text = text;
    this.seed = seed;
    this.recording = new Recording(model.sample_rate);
    this.#model = model;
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
    for (const [number, part] of split(this.text, this.#model.max_input_chars).entries()) {
      const request = { input: part.input, ...fields, response_format: "pcm", stream_format: "sse" };
      const options = { method: "POST", body: requestBody(request, this.seed), signal: this.#leave.signal };
      const response = await call("v1/audio/speech", options);
      this.seed = response.headers.get("x-seed");
      if (number > 0) this.recording.add(new Int16Array(GAP_S * this.recording.rate));
      const offset = this.recording.seconds;
      for await (const event of eventsOf(response)) {
        this.#leave.signal.throwIfAborted();
        this.#take(event, part, offset, fields.word_timestamps);
        onChange();
      }
    }
  }

  #take(event, part, offset, hasWordTimes) {
    if (event.type === "speech.audio.delta") {
      this.firstAudioS ??= this.elapsedS;
      this.recording.add(new Int16Array(Uint8Array.from(atob(event.audio), (each) => each.charCodeAt(0)).buffer));
      const estimate = part.start + (this.recording.seconds - offset) * CHARS_PER_SECOND;
      if (!hasWordTimes) this.charactersDone = Math.min(estimate, part.end - 1);
    } else if (event.type === "speech.audio.words") {
      const places = placesOfCodePoints(part);
      for (const word of event.words.filter((each) => "offset" in each)) {
        const [from, to] = [places[word.offset], places[word.offset + word.length]];
        this.words.push({ start: offset + word.start, end: offset + word.end, from, to });
      }
      this.charactersDone = Math.max(this.words.at(-1)?.to ?? 0, part.start);
    } else if (event.type === "speech.audio.done") {
      this.charactersDone = part.end;
      this.wasCutShort ||= event.finish_reason === "length";
    }
  }
}
