// Where the lines of a text end, when it forms everywhere at once. They are chosen from all of a
// finished run's frames, so that no word moves to another line while it plays.

import { cellTexts, visible } from "./glyphs.js";

const BLANK_EMS = 1.9; // the width of a mask, as in canvas.css
const SLACK = 0.96; // for bolder words, and for rounding

/** What a position shows in such a text. Only a newline that it ends up with may break the line. */
export function flowing(state, text, final) {
  if (state === "settled" && (text === final || !text.includes("\n"))) return text;
  return state === "masked" ? "" : text.match(/^ ?/)[0] + visible(text);
}

/** The finished texts, and the positions after which a line must be broken. */
export function planLines(timeline, element) {
  const { font, fontSize, fontFamily, paddingLeft, paddingRight } = getComputedStyle(element);
  const room = SLACK * (element.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight));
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
    if (/^\s|^[\u2e80-\u9fff]/.test(text)) word = at;
    const widest = Math.max(...widths.map((frame) => frame.slice(first, at + 1).reduce((sum, width) => sum + width, 0)));
    if (widest > room && word > first) breaks.add((first = word) - 1);
    if (text.includes("\n")) first = word = at + 1;
  }
  return { finals, breaks };
}
