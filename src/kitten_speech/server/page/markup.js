// The buttons that put tags into the text.

const EMOTIONS = "joyful excited tender contemplative surprised nervous sad stern angry mundane".split(" ");
const EVENTS = "laugh giggle sigh gasp sob scoff growl um gulp pause".split(" ");
const EMOTION_TAG = `\\[(?:${EMOTIONS.join("|")})\\]`;
const VOICE_TAG = "\\[voice ?:[^\\[\\]\\n]{0,400}\\]";
const SENTENCE_END = /(?<!\b(?:Mrs?|Ms|Dr|Prof|St|vs|e\.g|i\.e|[A-HJ-Z]))[.!?…]+["'”’)\]]*\s+|[。！？]+|\n\s*\n/g;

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

// Where the sentence starts that holds `place`, or that has just ended there.
function sentenceStart(text, place) {
  const isInAWord = /^\S/.test(text.slice(place));
  const before = isInAWord ? text.slice(0, place) : text.slice(0, place).trimEnd().slice(0, -1);
  const last = [...before.matchAll(SENTENCE_END)].at(-1);
  const start = last ? last.index + last[0].length : 0;
  return start + text.slice(start).match(new RegExp(`^(?:\\s|#+ |[-*>] |${VOICE_TAG})*`, "i"))[0].length;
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
