// One text on its way through the server, in as many requests as its length needs.

import { call, eventsOf, requestBody } from "./api.js";
import { Recording } from "./playback.js";
import { split, WordFinder } from "./text.js";

const GAP_S = 0.3; // between two requests
const CHARS_PER_SECOND = 15; // for the progress of speech that has no word times

export class Narration {
  words = []; // each with its start and end in the audio, and its place in the text
  charactersDone = 0;
  firstAudioS = null;
  wasCutShort = false;
  #model;
  #finder;
  #leave = new AbortController();
  #startedAt = performance.now();

  constructor(text, model, seed) {
    this.text = text;
    this.seed = seed;
    this.recording = new Recording(model.sample_rate);
    this.#model = model;
    this.#finder = new WordFinder(text);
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
      this.#finder.skipTo(part.start);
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
      for (const { word, start, end } of event.words) {
        const place = this.#finder.find(word);
        if (place) this.words.push({ start: offset + start, end: offset + end, ...place });
      }
      this.charactersDone = Math.max(this.words.at(-1)?.to ?? 0, part.start);
    } else if (event.type === "speech.audio.done") {
      this.charactersDone = part.end;
      this.wasCutShort ||= event.finish_reason === "length";
    }
  }
}
