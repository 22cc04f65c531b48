// The player's controls, and the text above them in which the sounding word is marked.

import { $, setText } from "./dom.js";
import { Player } from "./playback.js";

const TICK_MS = 40;

let narration = null;
let player = null;
let markedWord = null;
let followedScrollY = null; // where the page was last left. Once the user scrolls elsewhere, it stays there

// Plays a narration from its start, as its audio comes. `showsText` is for one that has word times.
export function listenTo(newNarration, showsText) {
  player?.close();
  narration = newNarration;
  player = new Player(narration.recording);
  $("reading").hidden = !showsText;
  markWord(null);
  $("reading").scrollTop = 0;
  play();
}

export function pause() {
  player?.pause();
  refresh();
}

export function refresh() {
  if (!player) return;
  player.pump();
  const { position, isPlaying, isAtEnd, recording } = player;
  $("result").hidden = !recording.length;
  $("stop").disabled = !recording.isGrowing && !isPlaying;
  $("play").ariaLabel = isPlaying ? "Pause" : "Play";
  const time = `${clock(position)} / ${clock(recording.seconds)}`;
  setText($("time"), time);
  Object.assign($("position"), { max: recording.seconds, value: position, ariaValueText: time });

  const word = isAtEnd ? null : (narration.words.findLast((each) => each.start <= position) ?? null);
  if (word !== markedWord) markWord(word);
  if (isPlaying && recording.length && scrollY === followedScrollY) {
    $("result").scrollIntoView({ block: "nearest" });
    followedScrollY = scrollY;
  }
}

function play() {
  player.play();
  followedScrollY = scrollY;
  refresh();
}

function markWord(word) {
  markedWord = word;
  const [before, mark, after] = $("reading").children;
  const { from, to } = word ?? { from: 0, to: 0 };
  setText(before, narration.text.slice(0, from));
  setText(mark, narration.text.slice(from, to));
  setText(after, narration.text.slice(to));
  mark.hidden = !word;
  if (word) $("reading").scrollTop = mark.offsetTop - ($("reading").clientHeight - mark.offsetHeight) / 2;
}

function clock(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

$("play").onclick = () => (player.isPlaying ? pause() : play());
$("position").oninput = (event) => {
  event.stopPropagation(); // it is no edit of the form
  player.seek($("position").valueAsNumber);
  refresh();
};
setInterval(() => player?.isPlaying && refresh(), TICK_MS);
