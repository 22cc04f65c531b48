// The buttons that put tags into the text.

import { EMOTION_TAG, EMOTIONS, EVENTS, sentenceStart } from "./text.js";

export function markupButtons(field, hasEmotions) {
  const pause = button("[pause:1s]", () => insertTag(field, "[pause:1s]"));
  if (!hasEmotions) return [pause];
  return [
    ...EMOTIONS.map((name) => button(`[${name}]`, () => setEmotion(field, `[${name}]`))),
    ...EVENTS.map((name) => button(`<${name}>`, () => insertTag(field, `<${name}>`))),
    pause,
    button("(((emphasis)))", () => emphasize(field)),
  ];
}

function button(label, onclick) {
  return Object.assign(document.createElement("button"), { type: "button", textContent: label, onclick });
}

// execCommand is the only edit that Undo can take back.
function replace(field, start, end, text) {
  field.focus();
  field.setSelectionRange(start, end);
  document.execCommand("insertText", false, text);
}

// An emotion colours what follows it, so it goes in front of the sentence, in the place of any that is there.
function setEmotion(field, tag) {
  const caret = field.selectionStart;
  const start = sentenceStart(field.value, caret);
  const old = field.value.slice(start).match(new RegExp(`^${EMOTION_TAG} ?`, "i"))?.[0] ?? "";
  replace(field, start, start + old.length, `${tag} `);
  const place = Math.max(caret - old.length, start) + tag.length + 1;
  field.setSelectionRange(place, place);
}

function insertTag(field, tag) {
  const place = field.selectionEnd;
  const before = /\S$/.test(field.value.slice(0, place)) ? " " : "";
  const after = /^\s/.test(field.value.slice(place)) ? "" : " ";
  replace(field, place, place, before + tag + after);
}

function emphasize(field) {
  const start = field.selectionStart;
  const words = field.value.slice(start, field.selectionEnd).trimEnd();
  replace(field, start, start + words.length, `(((${words})))`);
  if (!words) field.setSelectionRange(start + 3, start + 3);
}
