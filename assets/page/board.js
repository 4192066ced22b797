// The Edit tab's board: choose tokens to re-noise, pin words, or branch from the scrubbed step.

import { visible } from "../player/glyphs.js";
import { recall, remember } from "./memory.js";
import { create, markedWords, toolButton } from "./dom.js";

const HELP =
  "Click or drag over tokens to re-noise them; Shift+click takes a range. Pin a word, or one of its " +
  "alternatives, and it never changes. With one pin, all that follows it is written again. " +
  "Between two pins in a chat answer, the words beside them are.";

export function mount(root, trigger) {
  function receive({ tokens, diff }) {
    root.toggleAttribute("data-empty", !tokens);
    if (tokens) new Board(root, tokens, diff, trigger);
  }
  receive({});
  return receive;
}

class Board {
  /** The server says which tokens are pinned, so pins hold from one round to the next. */
  constructor(root, tokens, diff, trigger) {
    const pins = new Map(tokens.flatMap(({ pinned, text }, index) => (pinned ? [[index, text]] : [])));
    Object.assign(this, { tokens, noised: new Set(), pins, anchor: 0 });
    // What was chosen on this very text outlasts a Stop and a reload.
    this.key = tokens.map(({ text, pinned }) => text + (pinned ? "\u0001" : "\u0000")).join("");
    const kept = recall("board");
    if (kept?.key === this.key) Object.assign(this, { noised: new Set(kept.noised), pins: new Map(kept.pins) });
    this.chips = tokens.map((_, index) => this.chip(index));
    const text = create("div", "chips-of-text");
    text.append(...this.chips);
    text.addEventListener("keydown", (event) => this.moveFocus(event));
    this.details = create("div", "pin-tools");

    const again = toolButton("Denoise again", () => trigger("renoise", this.selection()));
    again.classList.add("strong");
    const scrubber = () => root.closest(".stage").querySelector("input.scrubber");
    const branch = toolButton("Branch from the scrubbed step", () => trigger("branch", { ...this.selection(), step: scrubber().valueAsNumber }));
    const clear = toolButton("Clear", () => {
      this.noised.clear();
      this.pins.clear();
      this.draw();
    });
    const heading = create("header");
    heading.append(create("h3", "", "Change any part"), again, branch, clear);
    const card = create("article", "card board");
    card.append(heading, text, this.details, create("p", "", HELP));
    if (diff) card.append(create("h4", "", "Against the original"), markedWords(diff));
    root.replaceChildren(card);
    this.draw();
  }

  chip(index) {
    const chip = Object.assign(create("span", "chip"), { role: "button", tabIndex: index ? -1 : 0 });
    chip.addEventListener("pointerdown", (event) => {
      event.preventDefault();
      chip.focus({ preventScroll: true });
      this.choose(index, event.shiftKey, !this.noised.has(index));
    });
    chip.addEventListener("pointerenter", ({ buttons, pointerType }) => {
      if (buttons === 1 && pointerType === "mouse") this.choose(index, true, this.noised.has(this.anchor));
    });
    chip.addEventListener("keydown", (event) => {
      if (event.key !== " " && event.key !== "Enter") return;
      event.preventDefault();
      this.choose(index, event.shiftKey, !this.noised.has(index));
    });
    return chip;
  }

  moveFocus(event) {
    const next = this.chips[this.chips.indexOf(event.target) + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? NaN)];
    if (!next) return;
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  }

  choose(index, asRange, on) {
    const from = asRange ? this.anchor : index;
    for (let at = Math.min(from, index); at <= Math.max(from, index); at++) {
      if (on && !this.pins.has(at)) this.noised.add(at);
      else this.noised.delete(at);
    }
    this.anchor = from;
    this.current = index;
    this.draw();
  }

  pin(word) {
    if (word !== undefined) this.pins.set(this.current, word);
    else for (let index = this.current; index === this.current || this.pins.get(index) === ""; index++) this.pins.delete(index);
    this.noised.delete(this.current);
    this.draw();
  }

  /** A typed word takes the place of the whole word that the token is part of. */
  pinWord(word) {
    const joins = (index) => /[\p{L}\p{N}]$/u.test(this.tokens[index - 1]?.text ?? "") && /^[\p{L}\p{N}]/u.test(this.tokens[index]?.text ?? "");
    while (joins(this.current)) this.current--;
    for (let index = this.current + 1; joins(index); index++) {
      this.pins.set(index, "");
      this.noised.delete(index);
    }
    this.pin(this.tokens[this.current].text.match(/^\s*/)[0] + word);
  }

  draw() {
    remember("board", { key: this.key, noised: [...this.noised], pins: [...this.pins] });
    for (const [index, chip] of this.chips.entries()) {
      chip.textContent = this.pins.get(index) ?? this.tokens[index].text;
      chip.classList.toggle("pinned", this.pins.has(index));
      chip.ariaPressed = this.noised.has(index);
    }
    this.details.replaceChildren();
    const token = this.tokens[this.current];
    if (!token) return;
    const own = this.pins.has(this.current)
      ? toolButton("Unpin", () => this.pin())
      : toolButton(`Pin ${visible(token.text)}`, () => this.pin(token.text));
    const others = token.alternatives
      .filter(([word]) => word !== token.text)
      .map(([word, probability]) => toolButton(`${visible(word)} ${Math.round(probability * 100)}%`, () => this.pin(word)));
    const typed = Object.assign(create("input"), { placeholder: "or type a word", ariaLabel: "Pin another word" });
    typed.addEventListener("change", () => typed.value.trim() && this.pinWord(typed.value.trim()));
    this.details.append(own, create("span", "", "Pin instead:"), ...others, typed);
  }

  selection() {
    const pins = {};
    for (const [index, word] of this.pins) {
      for (const [part, position] of this.tokens[index].positions.entries()) pins[position] = part ? "" : word;
    }
    return { positions: [...this.noised].flatMap((index) => this.tokens[index].positions), pins };
  }
}
