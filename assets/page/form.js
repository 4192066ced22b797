// A form for each mode, of which one is on the page. Each keeps what was typed in it over a reload.

import { recall, remember } from "./dom.js";

const LONGEST_BLOCK = 512;

const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);
const stepsAt = (share, block) => Math.ceil(Number((share * block).toFixed(6)));

export class ModeForm {
  /** `modes` has each mode's `form`. `onSwitch` is called when the user chooses a mode. */
  constructor(channel, slot, modes, onSwitch) {
    Object.assign(this, { channel, slot, modes, side: channel.region("form") });
    channel.root.addEventListener("change", ({ target }) => target.dataset.switch === "mode" && onSwitch(target.value));
    this.side.addEventListener("input", ({ target }) => {
      if (target.dataset.twin) this.node.elements[target.dataset.twin].value = target.value;
      this.changed();
    });
    this.side.addEventListener("keydown", (event) => {
      const isAskedSetting = event.target.matches(".asked textarea");
      if (event.key !== "Enter" || event.isComposing || !(event.shiftKey || event.ctrlKey || event.metaKey || isAskedSetting)) return;
      event.preventDefault();
      this.node.requestSubmit();
    });
  }

  get controls() {
    return [...this.node.elements].filter((control) => control.name);
  }

  get values() {
    return { ...Object.fromEntries(this.controls.map((control) => [control.name, valueOf(control)])), mode: this.mode };
  }

  /** Settings that were made for another model are dropped. What is asked stays. */
  show(mode, kept = recall(`${this.slot} ${mode}`)) {
    this.mode = mode;
    this.channel.fill("form", this.modes[mode].form);
    this.node = this.side.querySelector("form");
    this.channel.root.querySelector(`[data-switch=mode][value=${mode}]`).checked = true;
    this.defaults = this.values;
    const names = this.controls.filter((control) => kept?.model === this.node.dataset.model || "kept" in control.dataset).map(({ name }) => name);
    this.set(Object.fromEntries(Object.entries(kept ?? {}).filter(([name]) => names.includes(name))));
  }

  set(values) {
    for (const control of this.controls.filter(({ name }) => name in values)) {
      if (control.type === "checkbox") control.checked = values[control.name];
      else control.value = values[control.name] ?? "";
    }
    this.block = null;
    this.changed();
  }

  /** Puts the quality preset's share of the block on Steps. */
  preset({ share, creativity }) {
    this.set({ steps: stepsAt(share, this.block), ...(creativity && { creativity }) });
  }

  reset() {
    const hidden = this.controls.filter((control) => control.closest(".settings, #steps, #creativity"));
    this.set(Object.fromEntries(hidden.map(({ name }) => [name, this.defaults[name]])));
  }

  /** Keeps the controls that depend on others in step, and remembers them all. */
  changed() {
    const { elements } = this.node;
    if (elements.steps.dataset.shares) this.fitSteps(elements.steps);
    for (const range of this.node.querySelectorAll("[data-twin]")) {
      const { max, value } = elements[range.dataset.twin];
      Object.assign(range, { max, value });
      range.style.setProperty("--share", (range.value - range.min) / (range.max - range.min));
    }
    for (const control of this.node.querySelectorAll("[data-samplers]")) control.disabled = !control.dataset.samplers.includes(elements.sampler.value);
    const count = this.controls.filter((control) => control.closest(".settings") && valueOf(control) !== this.defaults[control.name]).length;
    this.node.querySelector(".changed").textContent = count ? `${count} changed` : "";
    remember(`${this.slot} ${this.mode}`, { ...this.values, model: this.node.dataset.model });
    this.side.dispatchEvent(new Event("form-changed"));
  }

  /** Steps end at the block's length, and a preset keeps its meaning when that changes. */
  fitSteps(steps) {
    const length = Math.floor(this.node.elements[steps.dataset.span]?.value ?? steps.max);
    const block = length > 0 ? Math.min(length, LONGEST_BLOCK) : Number(steps.max);
    if (this.block && block !== this.block) {
      this.share ??= JSON.parse(steps.dataset.shares).findLast((share) => stepsAt(share, this.block) === steps.valueAsNumber) ?? steps.value / this.block;
      steps.value = Math.min(stepsAt(this.share, block), block);
    } else this.share = null;
    steps.max = this.block = block;
  }
}
