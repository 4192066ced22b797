// Draws the canvas. Settled text flows like any text and stays put, and guesses follow it.

import { create } from "../page/dom.js";
import { cellTexts, tokenName, visible } from "./glyphs.js";
import { flowing, liveLines, planLines } from "./lines.js";

const SLOTS_AHEAD = 12; // blank slots drawn beyond the front

export class CanvasView {
  constructor(element) {
    this.element = element;
    this.drawn = []; // by position: what its node shows, to skip those that did not change
    this.focusable = null;
    element.addEventListener("keydown", (event) => this.moveFocus(event));
    element.addEventListener("focusin", ({ target }) => this.setFocusable(target));
  }

  /** `kind` names the layout. */
  start(kind) {
    this.element.dataset.kind = kind;
    this.drawn = [];
    this.element.replaceChildren();
  }

  /** The plan of the lines holds until the text, its type or its room changes. */
  linesOf(timeline) {
    const { element } = this;
    const key = [timeline.shown, timeline.steps, element.clientWidth, getComputedStyle(element).fontSize, document.fonts.status].join();
    if (key !== this.lines?.key || timeline !== this.lines.timeline) this.lines = { key, timeline, ...planLines(timeline, element) };
    return this.lines;
  }

  /** `clashing` has the positions that break a rule. */
  draw(timeline, step, cells, clashing = new Set()) {
    const gap = cells.findIndex((cell) => cell.state !== "settled");
    const front = gap < 0 ? cells.length : gap;
    const live = cells.findLastIndex((cell) => cell.token) + 1;
    const finished = step === timeline.steps && timeline.ending && timeline.ending.reason !== "cancelled";
    const slots = Math.min(timeline.offset + timeline.settings.max_tokens, Math.max(live, front + SLOTS_AHEAD));
    const size = timeline.offset + timeline.settings.max_tokens;
    this.resize(timeline.fixedCanvas || timeline.restores ? size : finished || timeline.baseline || timeline.chunked ? front : slots);

    this.element.toggleAttribute("data-flows", timeline.flows);
    const ownStep = timeline.ownStep(step);
    const texts = cellTexts(cells, timeline.pieces);
    const hasLines = timeline.flows && this.element.clientWidth && (timeline.ending || timeline.allAtOnce);
    const lines = hasLines ? (timeline.ending ? this.linesOf(timeline) : liveLines(texts, this.element)) : null;
    for (const [position, node] of [...this.element.children].entries()) {
      const cell = cells[position] ?? { state: "masked" };
      const hasOnlyMoved = timeline.terms.has("taken-back") && timeline.chunked && !cell.token?.check;
      const fresh = step > 0 && cell.step === ownStep && !finished && !hasOnlyMoved;
      const segments = cell.state === "settled" ? timeline.segments[position] : undefined;
      const was = finished || timeline.chunked ? undefined : cell.was;
      const final = lines?.finals[position] ?? "";
      const isShown = cell.state === "settled" && texts[position] === final;
      const breaks = (lines?.breaks.has(position) ? 1 : 0) + (isShown ? 0 : final.split("\n").length - 1);
      const key = [breaks, lines?.breaks.has(position - 1), lines?.key, timeline.shown, cell.state, cell.step, texts[position], fresh, was?.id, segments, clashing.has(position)].join();
      if (this.drawn[position] === key) continue;
      this.drawn[position] = key;
      paint(node, { ...cell, was, fresh, segments, final: lines ? final : texts[position] }, texts[position] ?? "", timeline);
      node.append(...Array.from({ length: breaks }, () => create("br")));
      node.classList.toggle("hangs", Boolean(lines?.breaks.has(position - 1)) && node.textContent.startsWith(" "));
      node.classList.toggle("clash", clashing.has(position));
    }
    if (!timeline.allAtOnce && !timeline.flows) this.follow(Math.min(front, this.element.children.length - 1), front !== this.front);
    this.front = front;
  }

  resize(count) {
    // A token that goes must not take the keyboard's focus with it.
    if ([...this.element.children].indexOf(document.activeElement) >= count) this.element.closest(".player").focus({ preventScroll: true });
    while (this.element.children.length > count) this.element.lastElementChild.remove();
    this.drawn.length = Math.min(this.drawn.length, count);
    for (let position = this.element.children.length; position < count; position++) {
      const node = this.element.appendChild(create("span", "token masked"));
      node.dataset.position = position;
      node.style.setProperty("--position", position);
    }
  }

  /** Scrolls only when the front nears an edge, so the text rests for many steps between. */
  follow(position, moved) {
    const { element } = this;
    if (!moved || position < 0) return;
    const top = element.children[position].offsetTop - element.scrollTop;
    if (top < 0 || top > element.clientHeight * 0.6) {
      element.scrollTop += top - element.clientHeight * 0.2;
    }
  }

  /** The canvas is one tab stop; the arrow keys move between its tokens. */
  setFocusable(node) {
    if (!node?.matches(".token")) return;
    if (this.focusable) this.focusable.tabIndex = -1;
    this.focusable = node;
    node.tabIndex = 0;
  }

  moveFocus(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by || !event.target.matches(".token:focus-visible")) return;
    event.preventDefault();
    event.stopPropagation();
    const tokens = [...this.element.querySelectorAll(".token")];
    const neighbour = tokens[tokens.indexOf(event.target) + by];
    this.setFocusable(neighbour);
    neighbour?.focus();
  }
}

export function paint(node, { state, token, step, was, fresh, segments, final }, text, { pieces, settings, chunked, fixedCanvas, flows }) {
  const settled = state === "settled";
  const shown = settled || !token ? text : visible(text);
  node.className = `token ${state}`;
  node.classList.toggle("fresh", fresh && state !== "guess");
  node.classList.toggle("given", Boolean(token?.given));
  node.classList.toggle("end", Boolean(token) && !pieces.get(token.id).length);
  // Under the other samplers nothing is checked, and marking every token would say nothing.
  if (settled && !chunked && settings.sampler === "verified" && token.check) node.classList.add(token.check);
  if (segments?.map(([part]) => part).join("") === text) node.replaceChildren(...segments.map(highlighted));
  else if (flows) node.replaceChildren(...spaced(flowing(state, text, final)));
  else if (fixedCanvas) node.replaceChildren(create("span", text.trim() ? "word" : "word blank", settled ? text : shown));
  else node.replaceChildren(settled || !shown ? shown : create("span", "word", shown));
  node.style.setProperty("--sure", token?.confidence ?? 0);
  node.style.setProperty("--step", step ?? 0);
  label(node, "was", was && tokenName(was.id, pieces));
  label(node, "step", settled && step);
  label(node, "sure", token && !token.given && !chunked && String(Math.min(99, Math.round(token.confidence * 100))));
}

/** A word's space stands outside its mark. */
const spaced = (text) => [text.match(/^ ?/)[0], create("span", "word", text.replace(/^ /, ""))];

function highlighted([text, style, line]) {
  const part = create("span", style && `syntax-${style}`, text);
  label(part, "line", line);
  return part;
}

function label(node, name, value) {
  if (value) node.dataset[name] = value;
  else delete node.dataset[name];
}
