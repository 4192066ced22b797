// Edits an answer where it stands: choose words to denoise again, pin others, or branch from a step.

import { create, onPress, recall, remember } from "./dom.js";

export class Board {
  constructor(playground) {
    Object.assign(this, { playground, channel: playground.channel });
    this.channel.receivers.board = (html) => this.open(html);
    onPress(playground.root, {
      edit: () => (this.node?.isConnected ? this.close() : this.load(playground.shown)),
      pin: ({ word }) => this.pin(word),
      clear: () => this.keep({ noised: [], pins: {} }),
      again: () => this.denoise(),
      branch: () => this.denoise(playground.root.querySelector("input.scrubber").valueAsNumber),
    });
  }

  /** The board stays open on the text that an edit made, and over a reload. */
  follow(id, isEdited) {
    const kept = recall("board");
    if (kept && id && (isEdited || kept.id === id)) this.load(id, kept.original);
  }

  load(id, original = id) {
    this.state = recall("board")?.id === id ? recall("board") : { id, original, noised: [] };
    this.channel.query("board", { id, original });
  }

  close() {
    remember("board", null);
    this.channel.fill("board", "");
  }

  open(html) {
    const wasOnStage = document.activeElement.closest(".player");
    this.channel.fill("board", html);
    this.node = this.playground.root.querySelector(".board");
    if (!this.node) return; // another request has taken the stage
    this.chips = [...this.node.querySelectorAll(".chip")];
    this.current = this.anchor = undefined;
    const on = (type, listener) => this.node.firstElementChild.addEventListener(type, (event) => this.chips.includes(event.target) && listener(event, this.chips.indexOf(event.target)));
    on("pointerdown", ({ shiftKey }, index) => this.choose(index, shiftKey));
    on("pointerover", ({ buttons, pointerType }, index) => buttons === 1 && pointerType === "mouse" && this.choose(index, true));
    on("keydown", (event, index) => {
      const next = this.chips[index + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
      if (next) [event.target.tabIndex, next.tabIndex] = [-1, 0];
      else if ([" ", "Enter"].includes(event.key)) this.choose(index, event.shiftKey);
      else return;
      next?.focus();
      event.preventDefault();
      event.stopPropagation();
    });
    this.node.querySelector("input").addEventListener("change", ({ target }) => target.value.trim() && this.pin(target.value));
    const held = this.chips.flatMap((chip, index) => (chip.matches(".pinned") ? [[index, chip.dataset.text]] : []));
    this.keep({ pins: this.state.pins ?? Object.fromEntries(held) });
    if (wasOnStage) this.chips[0]?.focus({ preventScroll: true });
  }

  choose(index, asRange) {
    const typed = this.node.querySelector("input").value;
    if (typed.trim()) this.pin(typed); // it was typed for the last word, and not yet confirmed
    const noised = new Set(this.state.noised);
    const from = asRange ? (this.anchor ?? index) : index;
    const isOn = from === index ? !noised.has(index) : noised.has(from);
    for (let at = Math.min(from, index); at <= Math.max(from, index); at++) noised[isOn && !(at in this.state.pins) ? "add" : "delete"](at);
    Object.assign(this, { anchor: from, current: index });
    const others = JSON.parse(this.chips[index].dataset.others).map(([word, share]) => {
      const button = create("button", "tool", `${word} ${Math.round(share * 100)}%`);
      Object.assign(button.dataset, { do: "pin", word });
      return button;
    });
    this.node.querySelector(".others").replaceChildren(...others);
    this.keep({ noised: [...noised] });
  }

  /** With no word, it pins the chosen one as it is, or unpins it. */
  pin(word) {
    const { pins, noised } = this.state;
    const { text } = this.chips[this.current].dataset;
    if (word === undefined && this.current in pins) delete pins[this.current];
    else pins[this.current] = word === undefined ? text : text.match(/^\s*/)[0] + word.trim();
    this.node.querySelector("input").value = "";
    this.keep({ noised: noised.filter((index) => index !== this.current) });
  }

  keep(changes) {
    remember("board", Object.assign(this.state, changes));
    const { pins, noised } = this.state;
    for (const [index, chip] of this.chips.entries()) {
      if (chip.textContent !== (pins[index] ?? chip.dataset.text)) chip.textContent = pins[index] ?? chip.dataset.text;
      chip.classList.toggle("pinned", index in pins);
      chip.ariaPressed = noised.includes(index);
    }
    const tools = this.node.querySelector(".pin-tools");
    tools.hidden = this.current === undefined;
    tools.firstElementChild.textContent = `${this.current in pins ? "Unpin" : "Pin"} ${this.chips[this.current]?.textContent.trim()}`;
  }

  denoise(step) {
    this.playground.ask("denoise_again", { ...this.state, step, editor: this.node.querySelector("select").value });
  }
}
