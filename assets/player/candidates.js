// Best of N: every canvas in small, with the chooser's scores. A click shows one in full.

import { create } from "../page/dom.js";
import { cellTexts } from "./glyphs.js";

const SCORE = "The score is SmolLM2-360M's surprise, in nats a token, plus a charge for repeats. The lowest wins.";

export class Candidates {
  constructor(element, redraw) {
    this.element = element;
    const turnTo = (index) => {
      if (!element.children[index]) return;
      this.timeline.shown = index;
      this.followsChoice = false;
      redraw();
    };
    element.addEventListener("click", ({ target }) => turnTo([...element.children].indexOf(target.closest(".candidate"))));
    element.addEventListener("keydown", (event) => {
      if (!event.key.startsWith("Arrow")) return;
      event.stopPropagation();
      turnTo(this.timeline.shown + (/Right|Down/.test(event.key) ? 1 : -1));
    });
  }

  start(timeline) {
    Object.assign(this, { timeline, followsChoice: true });
    const cards = timeline.canvases.length > 1 ? timeline.canvases.map(() => create("div", "candidate")) : [];
    for (const card of cards) Object.assign(card, { title: SCORE, role: "option" });
    this.element.replaceChildren(...cards);
    this.element.hidden = !cards.length;
  }

  /** It also turns the player to the chosen canvas, unless the user has turned it elsewhere. */
  draw(timeline, step) {
    if (timeline !== this.timeline) this.start(timeline);
    if (this.element.hidden) return;
    const { scores, chosen } = timeline.choiceAt(step);
    if (this.followsChoice) timeline.shown = chosen ?? timeline.shown;
    for (const [index, card] of [...this.element.children].entries()) {
      const cells = timeline.cellsAt(step, index);
      const words = cellTexts(cells, timeline.pieces).map((text, at) => create("span", `is-${cells[at].state}`, text || " ·"));
      const [heading, text] = [create("span", "heading"), create("span", "excerpt")];
      const score = create("span", "score", index in scores ? `score ${scores[index].toFixed(2)}` : "");
      heading.append(index === chosen ? `✓ Canvas ${index + 1}, chosen` : `Canvas ${index + 1}`, score);
      text.append(...(index === timeline.shown ? ["Shown above"] : words));
      card.replaceChildren(heading, text);
      card.classList.toggle("chosen", index === chosen);
      card.ariaSelected = index === timeline.shown;
    }
  }
}
