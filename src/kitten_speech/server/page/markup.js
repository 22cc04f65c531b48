// The buttons that put tags into the text. They look at it only to find a tag's place: the server alone parses it.

const EMOTIONS = "joyful excited tender contemplative surprised nervous sad stern angry mundane".split(" ");
const EVENTS = "laugh giggle sigh gasp sob scoff growl um gulp pause".split(" ");
const EMOTION_TAG = new RegExp(`\\[(?:${EMOTIONS.join("|")})\\] ?`, "giy");
const VOICE_TAG = /\[voice ?:[^[\]\n]*\]:?/giy;
const PAUSE_TAG = /\[pause[^[\]\n]*\]|<break[^<>\n]*>/giy;

// What no button may split: a tag or a link, a tag in angle brackets, an emphasis, code, and an address.
const UNSPLITTABLE = /!?\[[^[\]\n]*\](?:\([^()\n]*\))?|<\/?\p{L}[^<>\n]*>|\(\(\([^()]*\)\)\)|`[^`\n]*`|https?:\/\/[!-~]*[\w/]/gu;
// What must stay at the start of a line: the marks of a heading, a quote, a list or a task.
const LINE_MARKS = /^(?:[ \t>]|(?:#{1,6}|[-*+•]|\p{Nd}{1,9}[.)]|\[[ xX]\])(?=\s|$))+/gmu;
const [IN_A_TAG, IN_LINE_MARKS] = ["\0", "\x01"];
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}]/u;
const STOPS = /(?<stop>[\p{Sentence_Terminal}…།]+|(?<=\p{sc=Greek})[;\u037e])(?<closers>[\p{Pe}\p{Pf}"'*_]*)(?<gap>[^\S\n]*)/gu;
const ABBREVIATION = /(?<![\p{L}\p{M}'’])(?:Mrs?|Ms|Dr|Prof|St|Mme|Sra?|vs|approx|(?!I)[\p{Lu}\p{Ll}])$/u;

export function markupButtons(field, hasEmotions) {
  const pause = button("[pause:1s]", () => insertTag(field, "[pause:1s]"));
  if (!hasEmotions) return [pause];
  return [
    ...EMOTIONS.map((name) => button(`[${name}]`, () => setEmotion(field, `[${name}] `))),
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

// Returns a text of the same length, in which only the words, their punctuation and the spaces can still be seen.
function masked(text) {
  return text
    .replace(LINE_MARKS, (marks) => IN_LINE_MARKS.repeat(marks.length))
    .replace(UNSPLITTABLE, (tag) => IN_A_TAG.repeat(tag.length));
}

// Returns the length of what a sticky pattern matches at `place`, or 0.
function lengthAt(pattern, text, place) {
  pattern.lastIndex = place;
  return pattern.exec(text)?.[0].length ?? 0;
}

// An emotion colours what follows it, so it goes in front of the sentence, in the place of any that is there.
function setEmotion(field, tag) {
  const [text, caret] = [field.value, field.selectionStart];
  const start = emotionPlace(text, caret);
  const end = start + lengthAt(EMOTION_TAG, text, start);
  const spaced = /(^|\n) *(#+|[-*+•]|\p{Nd}+[.)])$/u.test(text.slice(Math.max(start - 20, 0), start)) ? ` ${tag}` : tag;
  replace(field, start, end, spaced);
  const place = start + spaced.length + Math.max(caret - end, 0);
  field.setSelectionRange(place, place);
}

function emotionPlace(text, caret) {
  const mask = masked(text);
  let place = Math.max(0, ...[lineStarts, sentenceStarts, tagStarts].map((find) => lastUpTo(caret, find(text, mask))));
  for (;;) {
    const skipped = lengthAt(/\x01+|[^\S\n]+/y, mask, place) || lengthAt(VOICE_TAG, text, place) || lengthAt(PAUSE_TAG, text, place);
    if (!skipped) return place;
    place += skipped;
  }
}

function lastUpTo(limit, places) {
  let last = 0;
  for (const place of places) if (place <= limit) last = Math.max(last, place);
  return last;
}

// Each line starts a sentence, unless it goes on in lower case where the line before was wrapped.
function* lineStarts(text) {
  let [place, previous] = [0, ""];
  for (const line of text.split("\n")) {
    const goesOn = /^[\s>]*\p{Ll}/u.test(line) && /[^\s>]/.test(previous) && !/^[\s>]*#/.test(previous);
    if (!goesOn || /[\p{Sentence_Terminal}…]$/u.test(previous.trimEnd())) yield place;
    [place, previous] = [place + line.length + 1, line];
  }
}

function* sentenceStarts(text, mask) {
  for (const { index, 0: found, groups } of mask.matchAll(STOPS)) {
    const end = index + found.length;
    const next = mask.slice(end, end + 1);
    const endsItsLine = next === "" || next === "\n";
    const needsNoGap = /[。！？｡]/.test(groups.stop) || (!/[.!?…;]/.test(groups.stop) && !endsItsLine);
    if (!groups.gap && !needsNoGap) continue;
    const isAbbreviation = groups.stop === "." && ABBREVIATION.test(mask.slice(Math.max(index - 8, 0), index));
    const goesOn = /\p{Ll}/u.test(next) && (groups.closers || /…|\.\./.test(groups.stop)); // "Why?" she asked.
    if (!endsItsLine && (isAbbreviation || goesOn)) continue;
    yield end - groups.gap.slice(1).length;
    // A laugh after a full stop belongs to the sentence before.
    yield end + lengthAt(/(?:<[a-z]+> *)*/y, text, end);
  }
}

// The emotion that is in force is the one to replace, and a change of voice ends it.
function* tagStarts(text, mask) {
  for (const { index } of text.matchAll(/\[/g)) {
    if (mask[index] === IN_A_TAG && (lengthAt(EMOTION_TAG, text, index) || lengthAt(VOICE_TAG, text, index))) yield index;
  }
}

// Returns the start and end of the word, tag or line's marks that has the character at `place`, or null for a space.
function unitAt(mask, place) {
  for (const { index, 0: unit } of mask.matchAll(/\0+|\x01+|[^\s\0\x01]+/g)) {
    if (index > place) break;
    if (index + unit.length <= place) continue;
    if (!UNSPACED_SCRIPT.test(unit)) return { start: index, end: index + unit.length };
    const word = new Intl.Segmenter(undefined, { granularity: "word" }).segment(unit).containing(place - index);
    return { start: index + word.index, end: index + word.index + word.segment.length };
  }
  return null;
}

// Returns the first place from here on where a tag splits nothing.
function freePlace(mask, place) {
  const unit = unitAt(mask, place);
  return unit && (unit.start < place || mask[place] === IN_LINE_MARKS) ? unit.end : place;
}

function insertTag(field, tag) {
  const text = field.value;
  const place = freePlace(masked(text), field.selectionEnd);
  const before = /\S/.test(text.charAt(place - 1)) ? " " : "";
  const after = /\s/.test(text.charAt(place)) ? "" : " ";
  replace(field, place, place, before + tag + after);
}

// Emphasizes the selected words, or the word at the caret, or else what will be typed there.
function emphasize(field) {
  const { value: text, selectionStart, selectionEnd } = field;
  const mask = masked(text);
  const isCaret = selectionStart === selectionEnd;
  const touched = isCaret && (unitAt(mask, selectionStart) ?? unitAt(mask, selectionStart - 1));
  const start = (isCaret ? touched : unitAt(mask, selectionStart))?.start ?? selectionStart;
  const end = (isCaret ? touched : unitAt(mask, selectionEnd - 1))?.end ?? selectionEnd;

  // An emphasis cannot hold a bracket, another tag or a line's end, so each stretch between those gets its own.
  const stretches = [...mask.slice(start, end).matchAll(/[^\s\p{P}\0\x01](?:[^\n()\0\x01]*[^\s\p{P}\0\x01])?%?/gu)];
  if (stretches.length) {
    let [result, copied] = ["", start];
    for (const { index, 0: words } of stretches) {
      result += `${text.slice(copied, start + index)}(((${words})))`;
      copied = start + index + words.length;
    }
    return replace(field, start, copied, result);
  }
  const place = freePlace(mask, selectionEnd);
  replace(field, place, place, "((()))");
  field.setSelectionRange(place + 3, place + 3);
}
