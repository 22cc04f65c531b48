"use strict";
const $ = (id) => document.getElementById(id);
const RATE = 24000;
const HEADER_BYTES = 44;
const EMOTIONS = "joyful excited tender contemplative surprised nervous sad stern angry mundane".split(" ");
const EVENTS = "laugh giggle sigh gasp sob scoff growl um gulp pause".split(" ");
let models = [];
let stop = () => {};

function report(text, failed = false) {
  $("status").textContent = text;
  $("status").className = failed ? "error" : "";
}

async function call(route, options = {}) {
  const key = $("key").value;
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(route, { ...options, headers });
  if (response.status === 401) $("key-field").hidden = false;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

function fill(id, names, chosen = names[0]) {
  $(id).replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

function markupButton(label, before, after = "") {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
  button.onclick = () => {
    const text = $("text");
    const { selectionStart: start, selectionEnd: end } = text;
    text.setRangeText(before + text.value.slice(start, end) + after, start, end, "end");
    if (start === end) text.setSelectionRange(start + before.length, start + before.length);
    text.focus();
  };
  return button;
}

function showModel() {
  const model = models.find((each) => each.id === $("model").value);
  fill("voice", model.voices, model.default_voice);
  fill("preset", model.presets);
  $("preset-field").hidden = !model.presets.length;
  $("speed-field").hidden = model.min_speed === model.max_speed;
  Object.assign($("speed"), { min: model.min_speed, max: model.max_speed, value: 1 });
  const tags = model.markup ? [...EMOTIONS.map((name) => `[${name}]`), ...EVENTS.map((name) => `<${name}>`)] : [];
  $("markup").replaceChildren(
    ...[...tags, "[pause:1s]"].map((tag) => markupButton(tag, `${tag} `)),
    ...(model.markup ? [markupButton("(((emphasis)))", "(((", ")))")] : []),
  );
}

async function loadModels() {
  try {
    models = (await (await call("v1/models")).json()).data;
    fill("model", models.map((each) => each.id));
    showModel();
    report("");
  } catch (error) {
    report(error.message, true);
  }
}

function requestBody() {
  const [input, model, voice, preset] = ["text", "model", "voice", "preset"].map((id) => $(id).value);
  const speed = Number($("speed").value);
  const body = JSON.stringify({ input, model, voice, preset, speed, response_format: "wav", stream_format: "audio" });
  // A seed may be larger than a JavaScript number holds.
  return $("seed").value ? `{"seed":${BigInt($("seed").value)},${body.slice(1)}` : body;
}

// Returns a function that plays each piece right after the one before.
function player(context) {
  let next = 0;
  return (bytes) => {
    const samples = Float32Array.from(new Int16Array(bytes.buffer), (sample) => sample / 32768);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    if (next < context.currentTime) next = context.currentTime + 0.05;
    source.start(next);
    next += buffer.duration;
  };
}

function offer(header, pieces, bytes) {
  const sizes = new DataView(header.buffer);
  sizes.setUint32(4, HEADER_BYTES - 8 + bytes, true);
  sizes.setUint32(HEADER_BYTES - 4, bytes, true);
  URL.revokeObjectURL($("download").href);
  $("download").href = $("replay").src = URL.createObjectURL(new Blob([header, ...pieces], { type: "audio/wav" }));
  $("download").hidden = $("replay").hidden = false;
}

async function speak(event) {
  event.preventDefault();
  stop();
  const context = new AudioContext({ sampleRate: RATE });
  const leave = new AbortController();
  stop = () => {
    leave.abort();
    if (context.state !== "closed") context.close();
  };
  $("stop").disabled = false;
  report("Waiting for the first audio…");
  const start = performance.now();
  const seconds = () => (performance.now() - start) / 1000;
  try {
    const response = await call("v1/audio/speech", { method: "POST", body: requestBody(), signal: leave.signal });
    const reader = response.body.getReader();
    const play = player(context);
    const pieces = [];
    let rest = new Uint8Array(), header, first, bytes = 0;
    for (let read; !(read = await reader.read()).done; ) {
      rest = new Uint8Array([...rest, ...read.value]);
      if (!header && rest.length >= HEADER_BYTES) [header, rest] = [rest.slice(0, HEADER_BYTES), rest.slice(HEADER_BYTES)];
      const whole = header ? rest.length - (rest.length % 2) : 0;
      if (!whole) continue;
      pieces.push(rest.slice(0, whole));
      play(pieces.at(-1));
      [rest, bytes, first] = [rest.slice(whole), bytes + whole, first ?? seconds()];
      report(`First audio after ${first.toFixed(2)} s. ${(bytes / 2 / RATE).toFixed(1)} s so far…`);
    }
    offer(header, pieces, bytes);
    const audio = bytes / 2 / RATE;
    report(
      `First audio after ${first.toFixed(2)} s. ${audio.toFixed(1)} s of audio in ${seconds().toFixed(2)} s ` +
        `(RTF ${(seconds() / audio).toFixed(2)}). Seed ${response.headers.get("x-seed")}.`,
    );
  } catch (error) {
    if (!leave.signal.aborted) report(error.message, true);
  }
}

$("form").onsubmit = speak;
$("model").onchange = showModel;
$("key").onchange = loadModels;
$("stop").onclick = () => {
  stop();
  $("stop").disabled = true;
  report("Stopped.");
};
loadModels();
