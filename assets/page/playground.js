// The first tab: one form, whose prompt is answered, raced or varied on one stage.

import { Board } from "./board.js";
import { openTab, parts } from "./channel.js";
import { Conversation } from "./conversation.js";
import { onPress, recall, remember, showNotice } from "./dom.js";
import { ModeForm } from "./form.js";
import { addToTour } from "./tour-editor.js";
import { openTour } from "./tour.js";

export async function mount(root, channel) {
  const page = await channel.fetch("page");
  root.innerHTML = page.html;
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") sessionStorage.clear(); // a copied tab starts anew
  const playground = new Playground(channel, page);
  const asked = new URLSearchParams(location.search).get("mode");
  const mode = asked in page.modes ? asked : page.first_mode;
  playground.enter(mode ?? Object.keys(page.modes)[0]);
  parts.playground.resolve(playground);
  if (recall("tab")) openTab(recall("tab"));
  else if (!mode && !recall("toured")) playground.playTour("stock");
  else playground.form.node.prompt.focus({ preventScroll: true });
}

class Playground {
  constructor(channel, { modes, server }) {
    Object.assign(this, { channel, modes, server: server || (recall("server", localStorage) ?? ""), root: channel.root.firstElementChild });
    this.form = new ModeForm(channel, "form", modes, (mode) => this.turnTo(mode));
    this.conversation = new Conversation(this);
    this.board = new Board(this);
    Object.assign(channel.receivers, {
      shown: (id) => this.show(id),
      done: () => {
        this.conversation.settle();
        if (this.action === "enter") this.showModel();
      },
    });
    this.form.side.addEventListener("submit", (event) => {
      event.preventDefault();
      this.run("generate");
    });
    this.root.addEventListener("change", ({ target }) => {
      if ("varies" in target.dataset) this.run("side_by_side", { varies: target.value });
      if (target.closest(".dial")?.querySelector("[data-previews]")) this.run("preview_noise");
    });
    const onStage = (action) => () => this.ask(action, { id: this.shown });
    onPress(this.root, {
      ...Object.fromEntries(["generate", "race", "side_by_side"].map((action) => [action, ({ insists }) => this.run(action, { insists })])),
      extend: onStage("extend"),
      repair_code: onStage("repair_code"),
      open_saved: ({ id }) => this.ask("open_saved", { id }),
      stop: () => document.dispatchEvent(new Event("stop-pressed")),
      preset: (preset) => this.form.preset(preset),
      reset: () => this.form.reset(),
      example: ({ label }) => this.replace(this.mode, modes[this.mode].examples[label]),
      make_prompt: async ({ label }) => this.replace(this.mode, await channel.fetch("make_prompt", { mode: this.mode, label })),
      move: ({ mode, ...values }) => this.replace(mode, values),
      undo: () => {
        this.form.set(this.replaced);
        channel.fill("undo", "");
      },
    });
    document.addEventListener("stop-pressed", () => channel.stop());
    onPress(document, { add_to_tour: addToTour, tour: () => this.playTour("stock"), theme: switchTheme });
  }

  get mode() {
    return this.form.mode;
  }

  turnTo(mode) {
    history.replaceState(null, "", `?mode=${mode}`);
    this.enter(mode);
  }

  /** Shows a mode as it was left, and has its model loaded. */
  enter(mode) {
    const id = recall(`shown ${mode}`);
    this.showForm(mode);
    this.clearStage();
    this.showModel();
    this.ask("enter", { id: this.conversation.lastTurn ?? id });
  }

  showForm(mode) {
    const { layout, editor } = this.modes[mode];
    Object.assign(this.root.dataset, { mode, layout });
    this.form.show(mode, recall(`form ${mode}`) ?? this.conversation.keptSettings(mode));
    const { node } = this.form;
    if (editor) import(`../uses/${editor}.js`).then(({ mount }) => node.isConnected && mount(node.querySelector(".editor"), this));
    document.dispatchEvent(new Event("form-shown"));
  }

  showModel() {
    parts.models.promise.then((models) => models.showChoice(this));
  }

  /** After a switch of model, the forms have other settings. */
  async followModels() {
    Object.assign(this.modes, (await this.channel.fetch("page")).modes);
    this.showForm(this.mode);
    this.showModel();
  }

  clearStage() {
    this.channel.apply({ stage: this.modes[this.mode].blank });
    this.show(null);
    this.conversation.draw();
  }

  /** Notes which saved result is on the stage. */
  show(id) {
    this.previous = this.shown;
    this.shown = id;
    if (id) remember(`shown ${this.mode}`, id);
    this.board.follow(id, this.action === "denoise_again");
  }

  ask(action, more = {}) {
    this.action = action;
    this.channel.fill("undo", "");
    this.channel.ask(action, { ...this.form.values, server: this.server, ...more });
  }

  /** The last result goes first, so that it never stands beside another request's error. */
  run(action, more) {
    this.clearStage();
    this.ask(action, more);
  }

  /** Puts other words in the form, and runs them. Whatever the user had typed there can be had back. */
  replace(mode, values, action = "generate", more = {}) {
    if (mode !== this.mode) this.turnTo(mode);
    const examples = Object.values(this.modes[mode].examples);
    const isTyped = ({ name, value, dataset }) => "kept" in dataset && name in values && value.trim() && value !== values[name] && !examples.some((example) => example[name] === value);
    const lost = this.form.controls.filter((control) => isTyped(control) && control.value !== this.lastPut?.[control.name]);
    this.replaced = Object.fromEntries(lost.map(({ name, value }) => [name, value]));
    this.form.set((this.lastPut = values));
    if (action) this.run(action, more);
    const what = lost.map((control) => (control.name === "prompt" ? "text" : control.labels[0].firstChild.textContent.toLowerCase())).join(" and ");
    if (lost.length) showNotice(this.channel.region("undo"), { info: `That replaced your ${what}.`, choices: [{ label: "Undo", do: "undo" }] });
  }

  /** Only what the form shows is put in it. The recording's other settings count for this one run. */
  tryLive({ action, mode, prompt, varies, recorded }) {
    if (mode !== this.mode) this.turnTo(mode);
    const isItsModel = recorded.model === this.form.node.dataset.model;
    const shown = this.form.controls.filter((control) => control.closest(isItsModel ? ".asked, #steps, #creativity" : ".asked") && control.name in recorded);
    this.replace(mode, { prompt, ...Object.fromEntries(shown.map(({ name }) => [name, recorded[name]])) }, action, { varies, recorded, baseline: "", insists: true });
    this.form.node.querySelector("#generate").focus({ preventScroll: true });
  }

  playTour(id, isPresenting) {
    remember("toured", true);
    openTour(id, isPresenting, (live) => openTab("playground").then(() => this.tryLive(live)));
  }
}

// Gradio sets the theme too, from the system's choice, at a time of its own.
function applyTheme() {
  const chosen = localStorage.getItem("mercury-theme");
  if (chosen && document.body.classList.contains("dark") !== (chosen === "dark")) document.body.classList.toggle("dark");
}

function switchTheme() {
  localStorage.setItem("mercury-theme", document.body.classList.contains("dark") ? "light" : "dark");
  applyTheme();
}

new MutationObserver(applyTheme).observe(document.body, { attributeFilter: ["class"] });
applyTheme();
