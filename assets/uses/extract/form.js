// A form beside its document. Each field is a row of slots, and a token is a place in the document.

import { create } from "../../page/dom.js";
import { paint } from "../../player/canvas.js";
import { cellTexts, hexBytes } from "../../player/glyphs.js";

const END = -1; // the id that closes a value; alone, it is null
const BLANK_FORM = Array(5).fill({ name: "", slots: 6 });

export class FormView {
  /** `source` is where the document is drawn. */
  constructor({ element: canvas }, source) {
    Object.assign(this, { canvas, source, words: [], lit: [] });
    for (const type of ["pointerover", "focusin"]) {
      canvas.addEventListener(type, ({ target }) => this.light(target.closest(".field")?.dataset.field));
    }
    canvas.addEventListener("pointerleave", () => this.light());
    // The table of an answer points at fields too.
    document.addEventListener("field-pointed", ({ target, detail }) => {
      const around = ".scene, .stage, main";
      if (target.closest(around) === canvas.closest(around)) this.light(detail);
    });
  }

  start({ fields = BLANK_FORM, document = [] } = {}) {
    this.fields = fields;
    this.places = [];
    this.canvas.replaceChildren(...fields.map(({ name, quoted }, index) => {
      const row = create("div", "field");
      Object.assign(row.dataset, { field: index, name: name && `${JSON.stringify(name)}:` });
      row.toggleAttribute("data-quoted", Boolean(quoted));
      row.append(create("div", "value"));
      return row;
    }));
    const cells = document.map((_, id) => ({ state: "settled", token: { id } }));
    const texts = cellTexts(cells, new Map(document.map((hex, id) => [id, hexBytes(hex)])));
    this.words = texts.map((text, place) => create("span", "", place ? text : text.slice(1)));
    this.source.replaceChildren(...this.words);
    this.draw();
  }

  draw(timeline, step, cells = []) {
    const count = this.fields.length;
    for (const word of this.words) word.className = "";
    for (const [index, { slots }] of this.fields.entries()) {
      const own = cells.filter((_, position) => position % count === index);
      const end = own.findIndex(({ state, token }) => state === "settled" && token.id === END);
      const length = end >= 0 ? end + 1 : Math.max(slots, own.findLastIndex((cell) => cell.token) + 1);
      const texts = timeline ? cellTexts(own, timeline.pieces) : [];
      const row = this.canvas.children[index];
      const nodes = this.resize(row.firstChild, length, index);
      row.dataset.state = end < 0 ? "open" : end ? "filled" : "null";
      this.places[index] = own.filter(({ token }) => token && token.id !== END);
      for (const [slot, node] of nodes.entries()) {
        const cell = own[slot] ?? { state: "masked" };
        const text = slot ? (texts[slot] ?? "") : (texts[0] ?? "").trimStart();
        if (timeline) paint(node, { ...cell, fresh: cell.step === step && step < timeline.steps }, text, timeline);
      }
      for (const { state, token } of this.places[index]) this.words[token.id]?.classList.add(state);
    }
  }

  /** Slots keep their nodes, so that the one under the pointer keeps its card. */
  resize(value, length, field) {
    while (value.children.length > length) value.lastChild.remove();
    while (value.children.length < length) {
      const position = value.children.length * this.fields.length + field;
      value.appendChild(create("span", "token masked")).dataset.position = position;
    }
    return [...value.children];
  }

  /** Lights the place in the document that this field's value was taken from. */
  light(field) {
    for (const word of this.lit) word.removeAttribute("data-lit");
    this.lit = (this.places?.[field] ?? []).map(({ token }) => this.words[token.id]).filter(Boolean);
    for (const word of this.lit) word.setAttribute("data-lit", "");
    const { source } = this;
    const top = this.lit[0] && this.lit[0].offsetTop - source.scrollTop;
    if (top < 0 || top > source.clientHeight - 30) source.scrollTop += top - source.clientHeight / 3;
  }
}
