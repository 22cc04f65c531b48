// Audio that grows while it is played.

const AHEAD_S = 20; // that is handed to the browser at a time, so that a long text takes no more memory than its samples
const START_DELAY_S = 0.05;
const PUMP_MS = 500;

export class Recording {
  pieces = []; // of 16-bit samples
  #samples = 0;

  constructor(rate) {
    this.rate = rate;
  }

  get seconds() {
    return this.#samples / this.rate;
  }

  add(piece) {
    if (piece.length) this.pieces.push(piece);
    this.#samples += piece.length;
  }

  asPcm() {
    return new Blob(this.pieces);
  }

  asWav() {
    const ascii = (text) => new TextEncoder().encode(text);
    const bytes = 2 * this.#samples;
    const [integers, channels, bytesASample, bits] = [1, 1, 2, 16];
    const header = [
      ascii("RIFF"),
      Uint32Array.of(36 + bytes),
      ascii("WAVEfmt "),
      Uint32Array.of(16),
      Uint16Array.of(integers, channels),
      Uint32Array.of(this.rate, this.rate * bytesASample),
      Uint16Array.of(bytesASample, bits),
      ascii("data"),
      Uint32Array.of(bytes),
    ];
    return new Blob([...header, ...this.pieces], { type: "audio/wav" });
  }
}

// Plays a recording from its start, and waits wherever the next piece has not come yet.
export class LivePlayer {
  #recording;
  #context;
  #timer;
  #scheduled = []; // for each piece: when it starts on the context's clock, and where it is in the recording
  #freeAt = 0;

  constructor(recording) {
    this.#recording = recording;
    this.#context = new AudioContext({ sampleRate: recording.rate });
    this.#timer = setInterval(() => this.pump(), PUMP_MS);
  }

  get hasMore() {
    if (this.#context.state === "closed") return false;
    return this.#scheduled.length < this.#recording.pieces.length || this.#context.currentTime < this.#freeAt;
  }

  // In seconds of the recording.
  get position() {
    const now = this.#context.currentTime;
    const piece = this.#scheduled.findLast((each) => each.at <= now);
    return piece ? piece.offset + Math.min(now - piece.at, piece.duration) : 0;
  }

  pump() {
    const context = this.#context;
    const { pieces, rate } = this.#recording;
    while (this.#scheduled.length < pieces.length && this.#freeAt < context.currentTime + AHEAD_S) {
      const samples = Float32Array.from(pieces[this.#scheduled.length], (sample) => sample / 32768);
      const buffer = new AudioBuffer({ length: samples.length, sampleRate: rate });
      buffer.copyToChannel(samples, 0);
      const source = new AudioBufferSourceNode(context, { buffer });
      source.connect(context.destination);
      const at = this.#freeAt > context.currentTime ? this.#freeAt : context.currentTime + START_DELAY_S;
      source.start(at);
      const last = this.#scheduled.at(-1);
      this.#scheduled.push({ at, offset: last ? last.offset + last.duration : 0, duration: buffer.duration });
      this.#freeAt = at + buffer.duration;
    }
  }

  close() {
    clearInterval(this.#timer);
    if (this.#context.state !== "closed") this.#context.close();
  }
}
