// How a proofread text is drawn in the player, and on an answer's card.
import { markedWords } from "../../page/dom.js";
import { Timeline } from "../../player/timeline.js";
import { RedPen } from "./red-pen.js";

class EditTimeline extends Timeline {
  constructor(header) {
    super(header);
    this.drawing = header.drawing;
    this.parsedAtStart = header.drawing.parsed;
    this.rejected = new Set(); // the positions whose edit the reader has turned down
  }

  /** The whole text counts, since a left-to-right model would have to write all of it. */
  tokensAt(step) {
    return step ? this.drawing.tokens : 0;
  }

  /** The red pen has a card of its own, so the player's has nothing to show. */
  historyAt() {
    return [];
  }
}

function differences({ parts, is_code }) {
  const text = markedWords(parts);
  text.classList.add("proofread-text");
  text.toggleAttribute("data-code", is_code);
  return text;
}

export const layouts = { edits: { View: RedPen, Timeline: EditTimeline, answer: differences, showsAnswer: true } };
