// The dialog that clones a voice from a file or the microphone.

import { call, getJson } from "./api.js";
import { $, reportError, reportInFront, setNote } from "./dom.js";
import { currentModel } from "./settings.js";

const MAX_RECORDING_S = 29;
const RECORD = "Use the microphone";

let clip = null;
let recorder = null;
let leave = new AbortController();

// `onSaved` gets the new voice's name, and its transcript if the server wrote that.
export function setUpCloning({ onOpen, onSaved }) {
  $("clone").onclick = () => {
    onOpen();
    $("clone-form").reset();
    $("clone-dialog").showModal();
    setClip(null);
    showTranscriptNeeds().catch(reportError);
  };
  $("key-form").addEventListener("submit", () => {
    if ($("clone-dialog").open) showTranscriptNeeds().catch(() => {}); // the form reports a wrong key itself
  });
  $("clip").onchange = () => setClip($("clip").files[0] ?? null);
  $("record").onclick = () => (recorder ? recorder.stop() : record());
  $("close-clone").onclick = () => $("clone-dialog").close();
  $("clone-dialog").onclose = () => {
    recorder?.stop();
    leave.abort();
    $("clip-player").pause();
    $("form").before($("key-form")); // which the dialog borrows when the server asks for a key
  };
  $("clone-form").onsubmit = async (event) => {
    event.preventDefault();
    const voice = await upload();
    if (voice) {
      $("clone-dialog").close();
      onSaved(voice.id, $("transcript").value.trim() ? "" : voice.transcript);
    }
  };
}

// Returns what the server would have to download to write a transcript, if anything.
async function showTranscriptNeeds() {
  const needs = await getJson(`page/cloning?model=${encodeURIComponent(currentModel().id)}`);
  const download = needs.needs_transcript && needs.download;
  $("transcript-field").hidden = !needs.needs_transcript;
  setNote("download-note", download ? `Without a transcript, the server first downloads the recognizer ${download}.` : "");
  return download;
}

function setClip(blob) {
  clip = blob;
  URL.revokeObjectURL($("clip-player").src);
  if (blob) $("clip-player").src = URL.createObjectURL(blob);
  $("clip-player").hidden = !blob;
  if ($("clone-dialog").open) reportInFront("");
}

async function record() {
  if (!navigator.mediaDevices) return reportInFront("Browsers allow the microphone only on localhost or over HTTPS. Choose a file.", true);
  let microphone;
  try {
    microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
  } catch {
    return reportInFront("The microphone is missing or blocked. Allow it in the address bar, or choose a file.", true);
  }
  const release = () => microphone.getTracks().forEach((track) => track.stop());
  if (recorder || !$("clone-dialog").open) return release(); // while the browser was asking

  let seconds = 0;
  const timer = setInterval(() => {
    reportInFront(`Recording: ${++seconds} s`);
    if (seconds >= MAX_RECORDING_S) recorder.stop();
  }, 1000);
  recorder = new MediaRecorder(microphone);
  recorder.ondataavailable = ({ data }) => setClip(data);
  recorder.onstop = () => {
    clearInterval(timer);
    release();
    recorder = null;
    $("record").textContent = RECORD;
  };
  $("clip").value = "";
  setClip(null);
  $("record").textContent = "End the recording";
  recorder.start();
}

async function upload() {
  if (!clip) return reportInFront(recorder ? "End the recording first." : "Choose a file, or use the microphone.", true);
  const body = new FormData();
  body.set("file", clip);
  body.set("name", $("clone-name").value.trim());
  body.set("transcript", $("transcript").value);
  body.set("model", currentModel().id);
  body.set("consent", $("consent").checked);
  leave = new AbortController();
  $("save-voice").disabled = true;
  try {
    const download = (await showTranscriptNeeds()) && !$("transcript").value.trim();
    leave.signal.throwIfAborted();
    reportInFront(download ? "Downloading the recognizer, and then cloning. This can take many minutes." : "Cloning. This can take a minute.");
    return await (await call("v1/voices", { method: "POST", body, signal: leave.signal })).json();
  } catch (error) {
    if (!leave.signal.aborted) reportError(error);
  } finally {
    $("save-voice").disabled = false;
  }
}
