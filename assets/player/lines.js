// Where the lines of a text end, when it forms everywhere at once. They are chosen beforehand, so
// that no word moves to another line while it plays.

import { cellTexts, visible } from "./glyphs.js";

const BLANK_EMS = 1.9; // the width of a mask, as in canvas.css
const ROOMY_EMS = 2.5; // more than the tokens of a line of prose take on average
const STARTS_WORD = /^\s|^[\u2e80-\u9fff]/;
const SLACK = 0.96; // for bolder words, and for rounding

/** What a position shows in such a text. Only a newline that it ends up with may break the line. */
export function flowing(state, text, final) {
  if (state === "settled" && (text === final || !text.includes("\n"))) return text;
  return state === "masked" ? "" : text.match(/^ ?/)[0] + visible(text);
}

function roomIn(element) {
  const { paddingLeft, paddingRight } = getComputedStyle(element);
  return SLACK * (element.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight));
}

/** While a run is live its words are unknown, so each line gets as many positions as surely fit. */
export function liveLines(texts, element) {
  const perLine = Math.max(2, Math.floor(roomIn(element) / ROOMY_EMS / parseFloat(getComputedStyle(element).fontSize)));
  const breaks = new Set();
  for (let at = perLine; at < element.children.length; at += perLine) {
    const rest = texts.slice(at, at + 3).findIndex((text) => !text || STARTS_WORD.test(text));
    breaks.add(at + Math.max(rest, 0) - 1); // the end of a word stays with its start
  }
  return { finals: [], breaks };
}

/** From all of a finished run's frames: its last texts, and the positions after which a line ends. */
export function planLines(timeline, element) {
  const { font, fontSize, fontFamily } = getComputedStyle(element);
  const room = roomIn(element);
  const ruler = Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), { font: font || `${fontSize} ${fontFamily}` });
  const frames = Array.from({ length: timeline.steps + 1 }, (_, step) => step)
    .filter((step) => timeline.ownStep(step) === step)
    .map((step) => timeline.cellsAt(step));
  const finals = cellTexts(frames.at(-1), timeline.pieces);
  const widths = frames.map((cells) => cellTexts(cells, timeline.pieces).map((text, at) => {
    return cells[at].state === "masked" ? BLANK_EMS * parseFloat(fontSize) : ruler.measureText(flowing(cells[at].state, text, finals[at])).width;
  }));
  const breaks = new Set();
  let [first, word] = [0, 0]; // the positions at which this line and this word began
  for (const [at, text] of finals.entries()) {
    if (STARTS_WORD.test(text)) word = at;
    const widest = Math.max(...widths.map((frame) => frame.slice(first, at + 1).reduce((sum, width) => sum + width, 0)));
    if (widest > room && word > first) breaks.add((first = word) - 1);
    if (text.includes("\n")) first = word = at + 1;
  }
  return { finals, breaks };
}
