// A player's buttons, scrubber and keys. It steps through any clock: { steps, secondsAt, ending }.

import { duration } from "./figures.js";
import { Playback } from "./playback.js";

const COLOURS = ["state", "confidence", "step"];
const SLOW_SECONDS_A_STEP = 0.7;
// On a whole canvas slow motion is the usual speed, and a run of very few steps is drawn out more.
const secondsAWholeStep = (steps) => Math.min(Math.max(3 / steps, 0.35), 1);
const FEW_CORES = 4;
const chosenSpeeds = new Map(); // by mode. Each run gets a new player, and the user's choice outlasts it.

export class Transport {
  constructor(root, drawStep) {
    this.root = root;
    this.drawStep = drawStep;
    this.playback = new Playback(() => this.draw());
    this.scrubber = root.querySelector(".scrubber");
    this.scrubber.addEventListener("input", () => this.playback.seek(this.scrubber.valueAsNumber));
    root.addEventListener("click", ({ target }) => this.press(target.closest("button")?.dataset ?? {}));
    root.addEventListener("keydown", (event) => this.key(event));
    root.addEventListener("fullscreenchange", () => this.present(document.fullscreenElement === root));
    this.choose("shows", "answer");
    this.choose("colour", "state");
    this.choose("speed", "real");
  }

  /** Outside the Playground, each player stands for a mode of its own. */
  get mode() {
    return this.root.closest(".playground")?.dataset.mode ?? (this.symbol ??= Symbol());
  }

  /** Starts on a new clock, from its beginning or else from its newest step. */
  load(clock, fromStart) {
    this.clock = clock;
    for (const control of this.root.querySelectorAll(":disabled")) control.disabled = false;
    // A whole canvas fills within a second, which is too quick to follow.
    const wantsMotion = !matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.choose("speed", chosenSpeeds.get(this.mode) ?? (clock.allAtOnce && wantsMotion ? "slow" : "real"));
    this.playback.speed = this.speed();
    const watchAll = fromStart ?? (this.root.dataset.speed === "slow" && clock.allAtOnce);
    // What stands below would give the ending away.
    this.root.classList.toggle("first-play", Boolean(watchAll && wantsMotion && clock.allAtOnce));
    this.playback.load(clock, watchAll ? 0 : clock.steps);
    const { top, bottom } = this.root.querySelector(".screen").getBoundingClientRect();
    const isAsked = fromStart !== false && !this.root.closest(".tour");
    if (isAsked && bottom && (top < 0 || (top + bottom) / 2 > innerHeight)) this.root.closest(".stage").scrollIntoView();
  }

  /** Call when the clock has grown or ended. Slow motion follows the pace of all passes so far. */
  update() {
    const speed = this.speed();
    if (this.clock.ending && speed !== this.playback.speed) return this.playback.setSpeed(speed);
    this.playback.speed = speed;
    this.playback.update();
  }

  draw() {
    const { clock, scrubber, root } = this;
    const { step, playing } = this.playback;
    this.drawStep(step);
    scrubber.max = clock.steps;
    scrubber.value = step;
    scrubber.style.setProperty("--share", step / Math.max(clock.steps, 1));
    root.querySelector(".clock").textContent = `${clock.passesAt?.(step) ?? step} / ${clock.passesAt?.(clock.steps) ?? clock.steps} · ${duration(clock.secondsAt(step))}`;
    root.querySelector('[data-action="play"]').setAttribute("aria-label", playing ? "Pause" : "Play");
    root.classList.toggle("playing", playing);
    if (!playing) root.classList.remove("first-play");
    if (!playing && step === clock.steps) root.dispatchEvent(new Event("played", { bubbles: true }));
    this.spareCores(!clock.ending);
  }

  /** While the model works on a small machine, nothing is drawn between its steps. */
  spareCores(live) {
    this.root.classList.toggle("sparing", live && navigator.hardwareConcurrency <= FEW_CORES);
  }

  /** Slow motion is slow enough to follow on any hardware. */
  speed() {
    if (this.root.dataset.speed === "real") return 1;
    const { steps = 0 } = this.clock ?? {};
    if (steps < (this.clock?.allAtOnce ? 1 : 2)) return 0.25;
    const paced = this.clock.paced ?? steps;
    if (this.clock.allAtOnce) return Math.min(0.5, this.clock.secondsAt(steps) / paced / secondsAWholeStep(paced)) || 0.25;
    const secondsAStep = (this.clock.secondsAt(steps) - this.clock.secondsAt(1)) / (steps - 1);
    return Math.min(0.25, secondsAStep / SLOW_SECONDS_A_STEP) || 0.25;
  }

  choose(kind, value) {
    this.root.dataset[kind] = value;
    for (const button of this.root.querySelectorAll(`button[data-${kind}]`)) {
      button.setAttribute("aria-pressed", button.dataset[kind] === value);
    }
    if (kind === "speed") this.playback.setSpeed(this.speed());
  }

  /** Where the browser refuses full screen, the view still fills the window. */
  present(on) {
    const { root } = this;
    // A tour's scenes each have a player of their own, so it is the tour that fills the screen.
    if (root.closest(".tour")) return root.dispatchEvent(new Event("present", { bubbles: true }));
    root.querySelector(":popover-open")?.hidePopover();
    root.classList.toggle("presenting", on);
    root.focus();
    if (on && !document.fullscreenElement) root.requestFullscreen?.().catch(() => {});
    if (!on && document.fullscreenElement) document.exitFullscreen();
  }

  press({ action, colour, speed, shows }) {
    if (shows) this.choose("shows", shows);
    if (colour) this.choose("colour", colour);
    if (speed) this.choose("speed", speed);
    if (speed) chosenSpeeds.set(this.mode, speed);
    if (action === "present") return this.present(!this.root.classList.contains("presenting"));
    if (!action || !this.clock) return;
    const { playback } = this;
    const targets = { back: playback.step - 1, forward: playback.step + 1, first: 0, last: Infinity };
    if (action === "play") playback.toggle();
    else playback.seek(targets[action]);
  }

  key(event) {
    const { colour, speed, shows } = this.root.dataset;
    const presenting = this.root.classList.contains("presenting");
    const meaning = {
      " ": { action: "play" },
      k: { action: "play" },
      arrowleft: { action: "back" },
      arrowright: { action: "forward" },
      home: { action: "first" },
      end: { action: "last" },
      ",": { action: "back" },
      ".": { action: "forward" },
      t: { shows: shows === "tokens" ? "answer" : "tokens" },
      f: { action: "present" },
      s: { speed: speed === "slow" ? "real" : "slow" },
      c: { colour: COLOURS[(COLOURS.indexOf(colour) + 1) % COLOURS.length] },
      // A presenter's remote sends the page keys.
      ...(presenting && { escape: { action: "present" }, pageup: { action: "back" }, pagedown: { action: "forward" } }),
    }[event.key.toLowerCase()];
    const pressesButton = (event.key === " " && event.target.matches("button")) || event.target.matches("select, .box");
    if (!meaning || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.press(meaning);
  }
}
