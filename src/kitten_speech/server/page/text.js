// What the page knows about a text: where it may be cut, and what to call its file.

export const EMOTIONS = "joyful excited tender contemplative surprised nervous sad stern angry mundane".split(" ");
export const EVENTS = "laugh giggle sigh gasp sob scoff growl um gulp pause".split(" ");
export const EMOTION_TAG = `\\[(?:${EMOTIONS.join("|")})\\]`;
const VOICE_TAG = "\\[voice ?:[^\\[\\]\\n]{0,400}\\]";
const UNSPOKEN = new RegExp(
  `<!--[^]*?-->|<think>[^]*?</think>|${EMOTION_TAG}|${VOICE_TAG}|\\[pause[^\\]]*\\]|</?[a-z][^<>]*>|(?<=\\])\\([^\\s()]*\\)`,
  "gi",
);
const SENTENCE_END = /(?<!\b(?:Mrs?|Ms|Dr|Prof|St|vs|e\.g|i\.e|[A-HJ-Z]))[.!?…]+["'”’)\]]*\s+|[。！？]+|\n\s*\n/g;
const ROOM_FOR_TAGS = 450;

// A long text as requests of at most `limit` characters. Each has the voice and the emotion that are in force.
export function split(text, limit) {
  if (text.length <= limit) return [{ input: text, start: 0, end: text.length }];
  const room = Math.max(limit - ROOM_FOR_TAGS, Math.floor(limit / 2));
  const masked = withoutMarkup(text, "_");
  const parts = [];
  for (let start = 0; start < text.length; ) {
    const end = text.length - start <= room ? text.length : start + bestCut(masked.slice(start, start + room));
    const own = text.slice(start, end);
    if (own.trim()) parts.push({ input: tagsInForce(text.slice(0, start)) + own, start, end });
    start = end;
  }
  return parts;
}

function bestCut(text) {
  for (const pattern of [/\n\s*\n/g, SENTENCE_END, /\s+/g]) {
    const last = [...text.matchAll(pattern)].at(-1);
    if (last && last.index > text.length / 3) return last.index + last[0].length;
  }
  return text.replace(/[\ud800-\udbff]$/, "").length;
}

function tagsInForce(before) {
  const voice = [...before.matchAll(new RegExp(VOICE_TAG, "gi"))].at(-1);
  const emotion = before.slice(voice?.index).match(new RegExp(EMOTION_TAG, "gi"))?.at(-1);
  return (voice ? `${voice[0]}\n\n` : "") + (emotion ? `${emotion} ` : "");
}

// Of the same length, so that places in it are places in the text.
function withoutMarkup(text, filler = " ") {
  return text.replace(UNSPOKEN, (tag) => filler.repeat(tag.length));
}

// Where the sentence starts that holds `place`, or that has just ended there.
export function sentenceStart(text, place) {
  const isInAWord = /^\S/.test(text.slice(place));
  const before = isInAWord ? text.slice(0, place) : text.slice(0, place).trimEnd().slice(0, -1);
  const last = [...before.matchAll(SENTENCE_END)].at(-1);
  const start = last ? last.index + last[0].length : 0;
  return start + text.slice(start).match(new RegExp(`^(?:\\s|#+ |[-*>] |${VOICE_TAG})*`, "i"))[0].length;
}

export function fileStem(text) {
  const words = withoutMarkup(text.slice(0, 2000)).toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["speech"];
  return [...words.slice(0, 6).join("-")].slice(0, 48).join("");
}
