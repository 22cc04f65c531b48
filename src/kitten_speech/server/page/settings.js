// The form's fields: which of them a model has, and keeping them across a reload and for a new tab.

import { getJson } from "./api.js";
import { $, setNote } from "./dom.js";
import { markupButtons } from "./markup.js";

const STORE = "kitten-speech";
const FORMAT = 1;
const SHARED = ["text", "format", "seed"];
const PER_MODEL = ["voice", "preset", "speed", "instructions"];
const WHOLE_NUMBERS = ["top_k", "max_tokens"];

let models = [];
let clonedVoices = [];
let listing = ""; // what the fields were last made from
let shownModel = null;
const stored = read("sessionStorage") ?? read("localStorage") ?? { format_version: FORMAT, models: {} };

export function currentModel() {
  return shownModel;
}

export function restoreSharedFields() {
  for (const id of SHARED) $(id).value = stored[id] ??= $(id).value;
  write("sessionStorage", stored);
}

// Asks what the server offers now. The fields are left alone unless that has changed.
export async function loadModels() {
  const { data } = await getJson("v1/models");
  const newListing = JSON.stringify(data.map((each) => ({ ...each, loaded: null })));
  if (newListing === listing) return;
  [models, listing] = [data, newListing];
  const before = valuesOf(["model", "voice"]);
  fill("model", models.map((each) => each.id), before.model, stored.model);
  const shown = showModel();
  const gone = Object.keys(before).find((id) => before[id] && before[id] !== $(id).value);
  setNote("gone", gone ? `The server no longer offers the ${gone} ${before[gone]}.` : "");
  await shown;
}

export async function showModel() {
  const keptVoice = shownModel?.id === $("model").value ? $("voice").value : null;
  const model = (shownModel = models.find((each) => each.id === $("model").value));
  const own = stored.models[model.id] ?? {};
  fill("voice", model.voices, keptVoice, own.voice, model.default_voice);
  fill("preset", model.presets, own.preset);
  Object.assign($("speed"), { min: model.min_speed, max: model.max_speed, value: own.speed || 1 });
  $("instructions").value = own.instructions ?? "";
  $("follow").checked = own.follow ?? model.word_times;
  $("sampling").replaceChildren(...Object.entries(model.sampling).map(([name, range]) => samplingField(name, range, own)));
  $("markup").replaceChildren(...markupButtons($("text"), model.markup));

  $("preset-field").hidden = !model.presets.length;
  $("speed-field").hidden = $("speed").disabled = model.min_speed === model.max_speed;
  $("instructions-field").hidden = !model.instructions;
  $("sampling-field").hidden = !$("sampling").children.length;
  $("follow-note").hidden = model.word_times;
  $("clone").hidden = !model.cloning;

  const { voices } = await getJson(`v1/voices?model=${encodeURIComponent(model.id)}`);
  clonedVoices = voices.filter((each) => each.cloned).map((each) => each.id);
  showVoice();
}

export function showVoice() {
  $("remove-voice").hidden = !clonedVoices.includes($("voice").value);
}

// Of a request, but for its input, its seed and its format.
export function requestFields() {
  const fields = { model: shownModel.id, voice: $("voice").value };
  if ($("preset").value) fields.preset = $("preset").value;
  if (!$("speed").disabled && Number($("speed").value) !== 1) fields.speed = Number($("speed").value);
  if ($("instructions").value.trim()) fields.instructions = $("instructions").value.trim();
  return { ...fields, ...samplingValues() };
}

// A tab keeps its own state. A new one starts with the latest settings, and the text that was last edited in any tab.
export function save() {
  const hasNewText = stored.text !== $("text").value;
  Object.assign(stored, valuesOf(SHARED));
  if (shownModel) {
    stored.model = $("model").value;
    stored.models[shownModel.id] = { ...valuesOf(PER_MODEL), follow: $("follow").checked, sampling: samplingValues() };
  }
  write("sessionStorage", stored);
  write("localStorage", hasNewText ? stored : { ...stored, text: read("localStorage")?.text ?? stored.text });
}

// A storage is given by its name, since a browser that allows none throws as soon as it is touched.
function write(storage, state) {
  try {
    window[storage].setItem(STORE, JSON.stringify(state));
  } catch {
    // The browser allows no storage, or it is full. The page works without.
  }
}

function read(storage) {
  try {
    const found = JSON.parse(window[storage].getItem(STORE));
    return found.format_version === FORMAT ? found : null;
  } catch {
    return null; // there is none yet
  }
}

function valuesOf(ids) {
  return Object.fromEntries(ids.map((id) => [id, $(id).value]));
}

function samplingValues() {
  const filled = [...$("sampling").querySelectorAll("input")].filter((input) => input.value !== "");
  return Object.fromEntries(filled.map((input) => [input.name, Number(input.value)]));
}

// It selects the first of `wanted` that is there.
function fill(id, names, ...wanted) {
  const chosen = wanted.find((name) => names.includes(name));
  $(id).replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

function samplingField(name, [min, max], own) {
  const step = WHOLE_NUMBERS.includes(name) ? 1 : "any";
  const input = Object.assign(document.createElement("input"), { type: "number", name, min, max, step });
  Object.assign(input, { placeholder: "default", title: `${min} to ${max}`, value: own.sampling?.[name] ?? "" });
  input.oninvalid = () => ($("sampling-field").open = true); // or the browser could not show what is wrong
  const label = document.createElement("label");
  label.append(name[0].toUpperCase() + name.slice(1).replaceAll("_", " "), input);
  return label;
}
