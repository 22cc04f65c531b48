// Speaks the form's text, shows how far it is, and offers the result.

import { call, curlCommand, KeyError, requestBody, setKey } from "./page/api.js";
import { setUpCloning } from "./page/cloning.js";
import { Narration } from "./page/narration.js";
import { LivePlayer } from "./page/playback.js";
import * as settings from "./page/settings.js";

const MAX_CHARS = 100_000; // about two hours, which the browser must hold
const TICK_MS = 40;
const { $ } = settings;

let narration = null; // the latest
let isSpeaking = false; // whether the server is still making it
let player = null; // until it has been played once, or is stopped
let markedWord = null;

function report(text, failed = false) {
  Object.assign($("status"), { textContent: text, className: failed ? "error" : "" });
}

function warn(text) {
  Object.assign($("warning"), { textContent: text, hidden: !text });
}

function reportError(error) {
  if (error instanceof KeyError) {
    $("key-form").hidden = false;
    $("key").focus();
  }
  report(error.message, true);
}

async function connect() {
  setKey($("key").value);
  try {
    await settings.loadModels();
    report("");
    showRequest();
  } catch (error) {
    reportError(error);
  }
}

async function speak() {
  if (!settings.currentModel()) await connect();
  if (!settings.currentModel()) return;
  const text = $("text").value;
  if (text.length > MAX_CHARS) {
    return report(`The page speaks up to ${MAX_CHARS.toLocaleString("en")} characters. For more, use kitten-speech book.`, true);
  }
  stop();
  clearResult(text);
  const own = (narration = new Narration(text, settings.currentModel(), $("seed").value.trim()));
  player = new LivePlayer(own.recording);
  isSpeaking = true;
  report("Waiting for the first audio…");
  tick();

  let failure = null;
  try {
    await own.run({ ...settings.requestFields(), word_timestamps: $("follow").checked }, showProgress);
  } catch (error) {
    failure = error;
  }
  if (own === narration) finish(failure);
}

function showProgress() {
  const { charactersDone, text, recording, firstAudioS } = narration;
  player?.pump();
  $("progress").value = charactersDone / text.length;
  if (firstAudioS !== null) {
    const share = Math.floor((100 * charactersDone) / text.length);
    report(`${share}% of the text, ${recording.seconds.toFixed(1)} s of audio so far…`);
  }
}

function finish(failure) {
  const { recording, firstAudioS, elapsedS, seed } = narration;
  const length = `${recording.seconds.toFixed(1)} s of audio`;
  isSpeaking = false;
  $("progress").hidden = true;
  $("keep-seed").hidden = !seed;
  if (narration.wasStopped) {
    report(recording.seconds ? `Stopped after ${length}. Seed ${seed}.` : "Stopped.");
  } else if (failure) {
    reportError(failure);
    if (recording.seconds) warn(`The speech is not whole. The download has the first ${length}.`);
  } else {
    const speed = `${elapsedS.toFixed(2)} s (RTF ${(elapsedS / recording.seconds).toFixed(2)})`;
    report(`First audio after ${firstAudioS.toFixed(2)} s. ${length} in ${speed}. Seed ${seed}.`);
  }
  if (narration.wasCutShort && !failure) {
    warn("The speech was cut short by its token budget. Try another seed or shorter sentences, or raise Max tokens.");
  }
  if (recording.seconds) {
    Object.assign($("replay"), { src: URL.createObjectURL(recording.asWav()), hidden: false });
    $("result").hidden = false;
    offerDownload();
  }
}

function clearResult(text) {
  URL.revokeObjectURL($("replay").src);
  $("replay").removeAttribute("src");
  $("replay").load();
  $("replay").hidden = $("download").hidden = true;
  $("progress").hidden = false;
  $("progress").removeAttribute("value");
  $("reading").textContent = text;
  $("result").hidden = $("reading").hidden = !$("follow").checked;
  markedWord = null;
  warn("");
}

// The server encodes what was heard, since speaking it again would take as long again.
async function offerDownload() {
  const [own, wanted] = [narration, $("format").value];
  if (isSpeaking || !own?.recording.seconds) return;
  $("download").hidden = true;
  let [format, file, problem] = ["wav", own.recording.asWav(), ""];
  if (wanted !== "wav") {
    try {
      const route = `page/encode?format=${wanted}&rate=${own.recording.rate}`;
      [format, file] = [wanted, await (await call(route, { method: "POST", body: own.recording.asPcm() })).blob()];
    } catch (error) {
      problem = `The download is a WAV file. ${error.message}`;
    }
  }
  if (own !== narration || wanted !== $("format").value) return;
  if (problem) warn(problem);
  URL.revokeObjectURL($("download").href);
  Object.assign($("download"), {
    href: URL.createObjectURL(file),
    download: `${fileStem(own.text)}.${format}`,
    textContent: `Download ${format.toUpperCase()}`,
    hidden: false,
  });
}

function stop() {
  if (isSpeaking) narration.stop();
  closePlayer();
  $("replay").pause();
}

function closePlayer() {
  player?.close();
  player = null;
}

function tick() {
  if (player && !isSpeaking && !player.hasMore) closePlayer();
  const isReplaying = !$("replay").paused;
  $("stop").disabled = !isSpeaking && !player && !isReplaying;
  if (player) markWordAt(player.position);
  else markWordAt(isReplaying ? $("replay").currentTime : -1);
}

function markWordAt(seconds) {
  const word = narration?.words.findLast((each) => each.start <= seconds) ?? null;
  if (word === markedWord) return;
  markedWord = word;
  const [{ text }, reading] = [narration, $("reading")];
  if (!word) return reading.replaceChildren(text);
  const mark = Object.assign(document.createElement("mark"), { textContent: text.slice(word.from, word.to) });
  reading.replaceChildren(text.slice(0, word.from), mark, text.slice(word.to));
  reading.scrollTop = mark.offsetTop - reading.clientHeight / 2;
}

function showRequest() {
  const [text, model, format] = [$("text").value, settings.currentModel(), $("format").value];
  $("count").textContent = `${text.length.toLocaleString("en")} characters`;
  if (!model || !$("request").open) return;
  const seed = $("seed").validity.valid ? $("seed").value.trim() : "";
  const route = text.length > model.max_input_chars ? "page/speech" : "v1/audio/speech";
  const body = requestBody({ input: text, ...settings.requestFields(), response_format: format }, seed);
  $("curl").textContent = curlCommand(route, body, `${fileStem(text)}.${format}`);
  $("copy").textContent = "Copy";
}

// A file is named after the text's first words, but for those in brackets, which are mostly tags.
function fileStem(text) {
  const start = text.slice(0, 2000).replace(/\[[^[\]]*\]|<[^<>]*>/g, " ");
  const words = start.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["speech"];
  return [...words.slice(0, 6).join("-")].slice(0, 48).join("");
}

function onEdit() {
  settings.save();
  showRequest();
}

async function removeVoice() {
  const name = $("voice").value;
  if (!confirm(`Remove the voice ${name}? This cannot be undone.`)) return;
  await call(`v1/voices/${encodeURIComponent(name)}`, { method: "DELETE" });
  await settings.loadModels();
  onEdit();
  report(`Removed the voice ${name}.`);
}

async function chooseNewVoice(name) {
  await settings.loadModels();
  $("voice").value = name;
  settings.showVoice();
  onEdit();
  report(`Saved the voice ${name}.`);
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  speak();
};
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  connect();
};
$("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("form").requestSubmit();
};
$("key").oninput = () => setKey($("key").value);
$("form").oninput = onEdit;
$("model").onchange = () => settings.showModel().then(showRequest, reportError);
$("voice").onchange = settings.showVoice;
$("format").onchange = offerDownload;
$("stop").onclick = stop;
$("replay").onplay = closePlayer;
$("request").ontoggle = showRequest;
$("remove-voice").onclick = () => removeVoice().catch(reportError);
$("keep-seed").onclick = () => {
  $("seed").value = narration.seed;
  onEdit();
};
$("copy").onclick = () => {
  getSelection().selectAllChildren($("curl"));
  if (document.execCommand("copy")) $("copy").textContent = "Copied"; // navigator.clipboard needs HTTPS
};
setUpCloning({ onOpen: stop, onSaved: (name) => chooseNewVoice(name).catch(reportError) });

settings.restoreSharedFields();
showRequest();
setInterval(tick, TICK_MS);
connect();
