// The player: takes a run's messages, and ties playback, canvas, figures and controls together.

import { CanvasView } from "./canvas.js";
import { drawFigures } from "./figures.js";
import { Inspector } from "./inspector.js";
import { MARKUP } from "./markup.js";
import { Playback } from "./playback.js";
import { Timeline } from "./timeline.js";

const COLOURS = ["state", "confidence", "step"];
const ENDINGS = { stop: "Finished", length: "Cut off at the answer length", cancelled: "Stopped" };
const SLOW_SECONDS_A_STEP = 0.7;

export function mount(root) {
  let player;
  function reset() {
    player?.playback.stop();
    root.innerHTML = MARKUP;
    player = new Player(root.firstElementChild);
  }
  reset();
  return (message) => (message.reset ? reset() : player.receive(message));
}

class Player {
  constructor(root) {
    this.root = root;
    this.find = (selector) => root.querySelector(selector);
    this.canvas = new CanvasView(this.find(".canvas"));
    this.inspector = new Inspector(this.find(".inspector"), this.find(".canvas"));
    this.playback = new Playback(() => this.draw());
    this.scrubber = this.find(".scrubber");

    this.scrubber.addEventListener("input", () => this.playback.seek(this.scrubber.valueAsNumber));
    root.addEventListener("click", ({ target }) => this.press(target.closest("button")?.dataset ?? {}));
    root.addEventListener("keydown", (event) => this.key(event));
    this.choose("colour", "state");
    this.choose("speed", "real");
    this.canvas.drawBlank();
    root.dataset.status = "idle";
  }

  receive(message) {
    if (message.status) return this.say(message.status);
    if (message.start) return this.start(message);
    if (message.run !== this.run) return; // the tail of a run that a newer one replaced
    const paceKnown = this.timeline.steps >= 2;
    this.timeline.add(message);
    this.timeline.ending = message.end;
    if (!paceKnown) this.playback.speed = this.speed();
    if (message.replay) this.playback.schedule();
    else this.playback.update();
  }

  start(message) {
    this.run = message.run;
    this.timeline = new Timeline(message.start);
    this.timeline.add(message);
    this.root.dataset.mode = message.start.settings.mode;
    for (const control of this.root.querySelectorAll(":disabled")) control.disabled = false;
    this.canvas.drawBlank(0);
    this.playback.load(this.timeline);
    const { top, bottom } = this.find(".canvas").getBoundingClientRect();
    if (top < 0 || (top + bottom) / 2 > innerHeight) this.root.scrollIntoView();
  }

  draw() {
    const { timeline, scrubber } = this;
    const { step, playing } = this.playback;
    const cells = timeline.cellsAt(step);
    this.canvas.draw(timeline, step, cells);
    this.inspector.follow(timeline, step);
    drawFigures(this.root, timeline, step, cells);

    scrubber.max = timeline.steps;
    scrubber.value = step;
    scrubber.style.setProperty("--share", step / Math.max(timeline.steps, 1));
    this.find(".clock").textContent = `${step} / ${timeline.steps} · ${timeline.secondsAt(step).toFixed(1)} s`;
    this.find('[data-action="play"]').setAttribute("aria-label", playing ? "Pause" : "Play");
    this.root.classList.toggle("playing", playing);
    this.root.dataset.status = timeline.ending?.reason ?? "running";
    const activity = timeline.title || (timeline.steps ? "Denoising" : "Reading the prompt");
    this.say(ENDINGS[timeline.ending?.reason] ?? activity);
  }

  /** Screen readers announce every write, so only changes are written. */
  say(status) {
    if (this.find(".status").textContent !== status) this.find(".status").textContent = status;
  }

  /** Slow motion is at least four times slower, and slow enough to follow on any hardware. */
  speed() {
    if (this.root.dataset.speed === "real") return 1;
    const { steps = 0 } = this.timeline ?? {};
    if (steps < 2) return 0.25;
    const secondsAStep = (this.timeline.secondsAt(steps) - this.timeline.secondsAt(1)) / (steps - 1);
    return Math.min(0.25, secondsAStep / SLOW_SECONDS_A_STEP);
  }

  choose(kind, value) {
    this.root.dataset[kind] = value;
    for (const button of this.root.querySelectorAll(`button[data-${kind}]`)) {
      button.setAttribute("aria-pressed", button.dataset[kind] === value);
    }
    if (kind === "speed") this.playback.setSpeed(this.speed());
  }

  press({ action, colour, speed }) {
    if (colour) this.choose("colour", colour);
    if (speed) this.choose("speed", speed);
    if (!this.timeline) return;
    const { playback } = this;
    const targets = { back: playback.step - 1, forward: playback.step + 1, first: 0, last: Infinity };
    if (action === "play") playback.toggle();
    else if (action) playback.seek(targets[action]);
  }

  key(event) {
    const { colour, speed } = this.root.dataset;
    const meaning = {
      " ": { action: "play" },
      k: { action: "play" },
      arrowleft: { action: "back" },
      arrowright: { action: "forward" },
      home: { action: "first" },
      end: { action: "last" },
      s: { speed: speed === "slow" ? "real" : "slow" },
      c: { colour: COLOURS[(COLOURS.indexOf(colour) + 1) % COLOURS.length] },
    }[event.key.toLowerCase()];
    const pressesButton = event.key === " " && event.target.matches("button");
    if (!meaning || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.press(meaning);
  }
}
