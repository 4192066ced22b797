// A document with a red pen's marks. Unit n of the text is at position 2n + 1, and whatever is
// inserted before it at 2n. Only the positions that a pass has marked get a node of their own.

import { create, toolButton } from "../../page/dom.js";
import { plural } from "../../player/figures.js";
import { EditCard } from "./edit-card.js";

const decoder = new TextDecoder();
const textOf = (id, { pieces }) => decoder.decode(pieces.get(id));

export class RedPen {
  /** `bar` stands over the canvas, and says how many edits there are. */
  constructor({ element: canvas }, bar) {
    Object.assign(this, { canvas, bar, tally: create("span", "tally") });
    this.card = new EditCard(canvas, (node) => this.describe(node));
    this.cleanSwitch = toolButton("Clean text", () => this.showClean(!canvas.hasAttribute("data-clean")));
    // It captures, since a click on any other kind of token asks what that depended on.
    canvas.addEventListener("click", (event) => this.clicked(event), { capture: true });
  }

  start(drawing) {
    this.timeline = null;
    this.canvas.toggleAttribute("data-code", Boolean(drawing?.styles));
    this.bar.replaceChildren(this.tally, this.cleanSwitch);
    this.showClean(false);
    this.canvas.replaceChildren();
    this.count();
  }

  showClean(isClean) {
    this.canvas.toggleAttribute("data-clean", isClean);
    this.cleanSwitch.ariaPressed = isClean;
  }

  draw(timeline, step, cells) {
    Object.assign(this, { timeline, step, cells });
    const { units, styles } = timeline.drawing;
    const focused = this.canvas.contains(document.activeElement) && document.activeElement.dataset.position;
    const text = document.createDocumentFragment();
    for (let position = 0; position < 2 * units.length; position++) {
      const old = this.original(position);
      const style = styles?.[(position - 1) / 2];
      if (cells[position]?.token) text.append(...this.marked(position, old, style));
      else if (style) text.append(create("span", `syntax-${style}`, old));
      else if (old) text.append(...withLowBlankLines(old));
    }
    text.normalize();
    this.canvas.replaceChildren(text);
    if (focused) (this.canvas.querySelector(`[data-position="${focused}"]`) ?? this.canvas.closest(".player")).focus({ preventScroll: true });
    this.card.hide();
    this.count();
  }

  original(position) {
    return position % 2 ? this.timeline.drawing.units[(position - 1) / 2] : "";
  }

  /** The space that an edit leaves alone, and then its mark. */
  marked(position, old, style) {
    const { state, token, step } = this.cells[position];
    const now = state === "guess" ? old : textOf(token.id, this.timeline);
    const space = sharedStart(old || now, now || old).match(/^\s*/)[0];
    const node = create("span", `token ${{ settled: "settled edit", draft: "gap", guess: "doubt" }[state]}`);
    node.dataset.position = position;
    node.tabIndex = -1;
    node.style.setProperty("--sure", token.confidence);
    node.classList.toggle("new", step === this.step && state !== "guess");
    if (state === "guess") node.append(create("span", style ? `syntax-${style}` : "", old.slice(space.length)));
    if (state !== "settled") return [space, node];
    node.role = "button";
    node.ariaPressed = this.timeline.rejected.has(position);
    // A word that is only inserted or deleted takes its space with it.
    const kept = old && now ? space : "";
    node.append(...strokes(old.slice(kept.length), now.slice(kept.length), node));
    return [kept, node];
  }

  clicked(event) {
    const node = event.target.closest(".token.edit");
    if (!node || !this.timeline) return;
    event.stopPropagation();
    if (this.card.opensFirst(node, event)) return;
    const { rejected } = this.timeline;
    const position = Number(node.dataset.position);
    if (!rejected.delete(position)) rejected.add(position);
    node.ariaPressed = rejected.has(position);
    this.card.show(node);
    this.count();
    this.canvas.dispatchEvent(new CustomEvent("answer-edited", { bubbles: true, detail: this.acceptedText() }));
  }

  acceptedText() {
    const { timeline } = this;
    const cells = timeline.cellsAt(timeline.steps);
    return Array.from({ length: 2 * timeline.drawing.units.length }, (_, position) => {
      const isMade = cells[position]?.state === "settled" && !timeline.rejected.has(position);
      return isMade ? textOf(cells[position].token.id, timeline) : this.original(position);
    }).join("");
  }

  count() {
    const edits = this.canvas.querySelectorAll(".edit").length;
    const rejected = this.canvas.querySelectorAll('.edit[aria-pressed="true"]').length;
    const isDone = this.timeline?.ending?.reason === "stop" && this.step === this.timeline.steps;
    const hint = rejected ? `${rejected} rejected` : "click one to reject it";
    this.tally.textContent = edits ? `${plural(edits, "edit")} · ${hint}` : isDone ? "No edits" : "";
    this.cleanSwitch.hidden = !edits;
  }

  /** What the card says of a mark. */
  describe(node) {
    const { timeline } = this;
    const position = Number(node.dataset.position);
    const { state, token, step } = this.cells[position];
    const options = token.alternatives.map(([id, share]) => ({ text: textOf(id, timeline), share, isChosen: id === token.id }));
    const old = this.original(position);
    return { state, step, old, now: textOf(token.id, timeline), confidence: token.confidence, options, isRejected: timeline.rejected.has(position) };
  }
}

/** A blank line needs no room for corrections. */
function withLowBlankLines(text) {
  return text.split(/(?<=\n)([ \t\r]*\n)/).map((part, index) => (index % 2 ? create("span", "blank-line", part) : part));
}

function sharedStart(one, other) {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return one.slice(0, length);
}

/** A new word is written over the old one. Signs and spaces are struck out or put in where they stand. */
function strokes(old, now, node) {
  const start = sharedStart(old, now);
  const reversed = (text) => Array.from(text.slice(start.length)).reverse().join("");
  const end = sharedStart(reversed(old), reversed(now)).length;
  const [gone, added] = [old, now].map((text) => text.slice(start.length, text.length - end));
  const isInWord = /[\p{L}\d]/u.test(gone + added) || /^[\p{L}'’]+$/u.test(old + now);
  if (old && now && isInWord) {
    node.classList.add("over");
    return [create("del", "", old), create("ins", "", now)];
  }
  const stroke = (tag, text) => {
    const [, space, rest] = text.match(/^( (?=\S))?(.*)/s);
    return [space && create(tag, "unmarked", space), rest && create(tag, rest.trim() ? "" : "space", rest)].filter(Boolean);
  };
  return [start, ...stroke("del", gone), ...stroke("ins", added), old.slice(old.length - end)];
}
