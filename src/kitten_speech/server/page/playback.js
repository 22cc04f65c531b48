// Audio that grows while it is played.

const AHEAD_S = 20; // that is handed to the browser at a time, so that a long text takes no more memory than its samples
const START_DELAY_S = 0.05;

export class Recording {
  pieces = []; // each with its 16-bit samples, and the index of the first
  length = 0; // in samples
  isGrowing = true;

  constructor(rate) {
    this.rate = rate;
  }

  get seconds() {
    return this.length / this.rate;
  }

  add(samples) {
    if (samples.length) this.pieces.push({ samples, start: this.length });
    this.length += samples.length;
  }

  // Returns the samples from this index to the end of their piece.
  read(index) {
    const { samples, start } = this.pieces.findLast((each) => each.start <= index);
    return samples.subarray(index - start);
  }

  asPcm() {
    return new Blob(this.pieces.map((each) => each.samples));
  }

  asWav() {
    const ascii = (text) => new TextEncoder().encode(text);
    const bytes = 2 * this.length;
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
    return new Blob([...header, this.asPcm()], { type: "audio/wav" });
  }
}

// Plays a recording, and waits wherever the next piece has not come yet. An audio element cannot take samples in pieces.
export class Player {
  isPlaying = false;
  #context;
  #scheduled = []; // for each piece: its source, when it starts on the context's clock, and where it is in the recording
  #next = 0; // the first sample that is not scheduled
  #freeAt = 0;

  constructor(recording) {
    this.recording = recording;
    this.#context = new AudioContext({ sampleRate: recording.rate });
  }

  // In seconds of the recording.
  get position() {
    const now = this.#context.currentTime;
    const piece = this.#scheduled.find(({ at, duration }) => now < at + duration);
    return piece ? piece.offset + Math.max(now - piece.at, 0) : this.#next / this.recording.rate;
  }

  get isAtEnd() {
    return !this.recording.isGrowing && this.position >= this.recording.seconds;
  }

  play() {
    if (this.isAtEnd) this.seek(0);
    this.isPlaying = true;
    this.#context.resume();
    this.pump();
  }

  pause() {
    this.isPlaying = false;
    this.seek(this.position);
    this.#context.suspend();
  }

  seek(seconds) {
    for (const { source } of this.#scheduled) source.stop();
    this.#scheduled = [];
    this.#freeAt = 0;
    this.#next = Math.min(Math.round(seconds * this.recording.rate), this.recording.length);
    this.pump();
  }

  // Call it when audio has come, and now and then while it plays.
  pump() {
    if (!this.isPlaying) return;
    if (this.isAtEnd) return this.pause();
    const now = this.#context.currentTime;
    this.#scheduled = this.#scheduled.filter(({ at, duration }) => now < at + duration);
    while (this.#next < this.recording.length && this.#freeAt < now + AHEAD_S) this.#scheduleNextPiece();
  }

  close() {
    this.isPlaying = false;
    this.#context.close();
  }

  #scheduleNextPiece() {
    const [context, { rate }] = [this.#context, this.recording];
    const samples = new Float32Array(this.recording.read(this.#next)).map((sample) => sample / 32768);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: rate });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    const at = this.#freeAt > context.currentTime ? this.#freeAt : context.currentTime + START_DELAY_S;
    source.start(at);
    this.#scheduled.push({ source, at, offset: this.#next / rate, duration: buffer.duration });
    this.#next += samples.length;
    this.#freeAt = at + buffer.duration;
  }
}
