// One run on screen: its canvas, its figures and its status.

import { layouts } from "../uses/layouts.js";
import { Candidates } from "./candidates.js";
import { CanvasView } from "./canvas.js";
import { drawFigures } from "./figures.js";
import { Insights } from "./insights.js";
import { Inspector } from "./inspector.js";
import { Timeline } from "./timeline.js";

const ENDINGS = { stop: "Finished", length: "Cut off at the answer length", cancelled: "Stopped" };

export class Lane {
  constructor(root) {
    this.root = root;
    const canvas = root.querySelector(".canvas");
    this.canvas = new CanvasView(canvas);
    this.views = {}; // by layout, each made when it is first wanted
    this.insights = new Insights(this, canvas);
    this.inspector = new Inspector(root.querySelector(".inspector"), canvas, this.insights);
    this.candidates = new Candidates(root.querySelector(".candidates"), () => this.redraw());
    new ResizeObserver(() => this.timeline?.flows && this.redraw()).observe(canvas);
    root.dataset.status = "idle";
  }

  /** Takes one event of a run. */
  take(event) {
    if (event.start) {
      const { layout, drawing, restores, settings, pinned, random_noise, baseline } = event.start;
      const { View, Timeline: Kind = Timeline } = layouts[layout] ?? {};
      this.run = event.run;
      this.timeline = new Kind(event.start);
      this.insights.start();
      this.root.dataset.mode = settings.mode;
      this.root.toggleAttribute("data-restores", restores);
      this.root.toggleAttribute("data-pinned", Object.keys(pinned).length > 0);
      if (!baseline) this.root.closest(".player").toggleAttribute("data-random-noise", random_noise);
      this.root.querySelector(".screen").dataset.layout = layout;
      this.canvas.start(layout);
      this.view = View ? (this.views[layout] ??= new View(this.canvas, this.root.querySelector(".source"))) : this.canvas;
      if (View) this.view.start?.(drawing);
    }
    this.timeline.add(event);
    this.drawn = null;
  }

  redraw() {
    this.drawn = null;
    this.draw(this.step ?? 0);
  }

  draw(step) {
    const { timeline } = this;
    if (!timeline || step === this.drawn) return;
    this.drawn = step;
    this.step = step;
    this.root.toggleAttribute("data-ended", Boolean(timeline.ending) && step === timeline.steps);
    this.candidates.draw(timeline, step);
    const cells = timeline.cellsAt(step);
    this.view.draw(timeline, step, cells);
    if (!this.canvas.focusable?.isConnected) this.canvas.setFocusable(this.root.querySelector(".canvas .token:not(.masked)"));
    // A new value restyles every token, so a live run's grows in strides.
    this.canvas.element.style.setProperty("--steps", timeline.ending ? timeline.steps || 1 : 16 * Math.ceil((timeline.steps + 1) / 16));
    this.insights.draw(timeline, cells);
    this.inspector.follow(timeline, step);
    drawFigures(this.root, timeline, step, cells);
    this.root.dataset.status = timeline.ending?.reason ?? "running";
    const activity = timeline.title || (timeline.chunked ? `Receiving from ${timeline.model.name}` : timeline.baseline ? "Writing" : timeline.choiceAt(step).scores.length ? "Choosing" : "Denoising");
    const replayed = timeline.ending && "Replaying";
    const ending = step === timeline.steps ? ENDINGS[timeline.ending?.reason] : replayed;
    const note = timeline.chunked ? "; the time includes the network" : "";
    this.say((ending || (timeline.steps || timeline.title || timeline.chunked ? activity : "Reading the prompt")) + note);
  }

  /** Screen readers announce every write, so only changes are written. */
  say(status) {
    const line = this.root.querySelector(".status");
    if (line.textContent !== status) line.textContent = status;
  }
}
