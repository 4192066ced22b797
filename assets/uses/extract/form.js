// A form beside its document, drawn as the JSON that it is becoming. A token is a place in the
// document. Each frame brings the server's table of cells, which says what the tokens add up to.

import { create } from "../../page/dom.js";
import { paint } from "../../player/canvas.js";
import { cellTexts, hexBytes } from "../../player/glyphs.js";

const END = -1; // the id that closes a blank; alone, it is null
const NEXT = -2; // the id that closes an item of a list
const BLANK_FORM = Array.from({ length: 5 }, () => ({ name: "", shape: "value", blanks: [{ masks: 3 }] }));

function keyed(node, name) {
  node.dataset.name = name && `${JSON.stringify(name)}:`;
  return node;
}

/** A token of the document, with the space before it kept apart from its letters. */
function documentToken(text) {
  const letters = text.trimStart();
  const node = create("span", "", text.slice(0, text.length - letters.length));
  node.append(create("span", "letters", letters));
  return node;
}

export class FormView {
  /** `source` is where the document is drawn. */
  constructor({ element: canvas }, source) {
    Object.assign(this, { canvas, source, words: [], lit: [] });
    for (const type of ["pointerover", "focusin"]) {
      canvas.addEventListener(type, ({ target }) => this.light(target.closest(".row, .item, .field")));
    }
    canvas.addEventListener("pointerleave", () => this.light());
    // The table of an answer points at fields too.
    document.addEventListener("field-pointed", ({ target, detail }) => {
      const around = ".scene, .stage, main";
      if (target.closest(around) !== canvas.closest(around)) return;
      const field = canvas.children[detail?.field];
      this.light(field?.querySelectorAll(".row, .item")[detail.row] ?? field);
    });
  }

  start({ fields = BLANK_FORM, document = [], sure = 0 } = {}) {
    let count = 0;
    this.fields = fields.map((field) => ({ ...field, blanks: field.blanks.map((blank) => ({ ...blank, index: count++ })) }));
    Object.assign(this, { count, sure });
    this.nodes = new Map(); // tokens keep their nodes, so that the one under the pointer keeps its card
    this.canvas.replaceChildren(...fields.map(({ name, shape }) => keyed(create("div", `field as-${shape}`), name)));
    const cells = document.map((_, id) => ({ state: "settled", token: { id } }));
    const texts = cellTexts(cells, new Map(document.map((hex, id) => [id, hexBytes(hex)])));
    this.words = texts.map((text, place) => documentToken(place ? text : text.slice(1)));
    this.source.replaceChildren(create("div"));
    for (const word of this.words) this.source.firstChild.append(word);
    this.draw();
  }

  draw(timeline, step, slots = []) {
    Object.assign(this, { timeline, step, slots });
    const cells = timeline?.frames[step - 1]?.drawing?.cells ?? [];
    for (const word of this.source.querySelectorAll(".settled, .guess")) word.className = "";
    for (const [index, field] of this.fields.entries()) {
      const node = this.canvas.children[index];
      const ofField = cells.filter((cell) => cell.field === field.name);
      node.replaceChildren(field.shape === "value" ? this.value(field.blanks[0], ofField[0]) : this.array(field, ofField));
    }
  }

  /** A list or rows: what is there so far, and a skeleton while more may come. */
  array({ shape, blanks }, cells) {
    const array = create("div", "array");
    const rows = Map.groupBy(cells, (cell) => cell.row);
    const open = blanks.filter((blank) => !this.line(blank).some((at) => this.slots[at]?.token?.id === END));
    if (open.length) rows.set("open", []);
    for (const [number, row] of rows) {
      const node = array.appendChild(create("div", shape === "rows" ? "row" : "item"));
      for (const blank of number === "open" ? open : blanks) {
        const cell = row.find(({ column }) => shape === "list" || column === blank.name);
        const value = cell || number === "open" ? this.value(blank, cell) : create("span", "value absent");
        (shape === "rows" ? node.appendChild(keyed(create("span", "cell"), blank.name)) : node).append(value);
      }
    }
    const ends = blanks.map((blank) => this.slots[this.line(blank).at(-1)]);
    const isWhole = !open.length && ends.every(({ state }) => state === "settled");
    const isUnsure = isWhole && ends.some(({ token }) => token.confidence < this.sure);
    array.toggleAttribute("data-unsure", isUnsure && !cells.some((cell) => cell.unsure));
    return array;
  }

  /** The positions of a blank that hold a token. */
  line({ index }) {
    const positions = [];
    for (let at = index; this.slots[at]?.token; at += this.count) positions.push(at);
    return positions;
  }

  /** One value. With no cell it is still unfinished: the tokens that it has, and then masks. */
  value(blank, cell) {
    const line = this.line(blank);
    const positions = cell?.positions.slice() ?? line.slice(line.findLastIndex((at) => this.slots[at].token.id === NEXT) + 1);
    if (!cell) {
      const masks = Math.max(blank.masks - positions.length, 1);
      for (let n = 0; n < masks; n++) positions.push(blank.index + (line.length + n) * this.count);
    }
    const slots = positions.map((at) => this.slots[at] ?? { state: "masked" });
    const isWhole = Boolean(cell) && slots.every(({ state }) => state === "settled");
    let texts = this.timeline ? cellTexts(slots, this.timeline.pieces).map((text, n) => (n ? text : text?.trimStart()) ?? "") : [];
    const isString = cell?.json.startsWith('"');
    // Once it is whole it reads as in the JSON: "£84.00" is 84, and "yes" is true.
    if (isWhole) texts = texts.map((text, n) => (isString ? JSON.stringify(text).slice(1, -1) : n || cell.json === "null" ? "" : cell.json));
    const value = create("span", `value${isWhole ? (isString ? " string" : " literal") : ""}`);
    value.toggleAttribute("data-unsure", isWhole && cell.unsure);
    if (isWhole && cell.unsure) value.title = "The model is unsure of this";
    for (const [n, at] of positions.entries()) {
      if (!this.nodes.has(at)) this.nodes.set(at, create("span", "token masked"));
      const node = value.appendChild(this.nodes.get(at));
      const { state, token, step } = slots[n];
      node.dataset.position = at;
      if (this.timeline) paint(node, { ...slots[n], fresh: step === this.step && step < this.timeline.steps }, texts[n] ?? "", this.timeline);
      if (token) this.words[token.id]?.classList.add(state);
    }
    return value;
  }

  /** Lights the places in the document that this part of the form was taken from. A row lights its line too. */
  light(part) {
    for (const word of this.lit) for (const name of ["data-lit", "data-line"]) word.removeAttribute(name);
    const placesOf = (node) => [...(node?.querySelectorAll(".token") ?? [])]
      .map(({ dataset }) => this.slots[dataset.position]?.token?.id).filter((id) => this.words[id]);
    const places = placesOf(part);
    this.lit = places.map((id) => this.words[id]);
    for (const word of this.lit) word.setAttribute("data-lit", "");
    if (places.length && part.matches(".row")) {
      const others = new Set(placesOf(part.parentElement).filter((id) => !places.includes(id)));
      const goesOn = (id) => this.words[id] && !others.has(id) && !/\n|^[.;]$/.test(this.words[id].textContent);
      let [first, last] = [Math.min(...places), Math.max(...places)];
      while (goesOn(first - 1)) first--;
      while (goesOn(last + 1)) last++;
      this.lit = this.words.slice(first, last + 1);
      for (const word of this.lit) word.setAttribute("data-line", "");
    }
    const { source } = this;
    const top = this.lit[0] && this.lit[0].offsetTop - source.scrollTop;
    if (top < 0 || top > source.clientHeight - 30) source.scrollTop += top - source.clientHeight / 3;
  }
}
