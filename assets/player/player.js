// A player: one run, a race, or runs side by side. Each lane is shown live, and then all replay on one clock.

import { plural } from "./figures.js";
import { Lane } from "./lane.js";
import { Transport } from "./transport.js";

export class Player {
  constructor(root) {
    Object.assign(this, { root, kind: root.dataset.kind, started: 0, findings: [] });
    this.lanes = [...root.querySelectorAll(".lane")].map((node) => new Lane(node));
    this.transport = new Transport(root, (step) => this.draw(step));
    root.toggleAttribute("data-shows-clashes", this.kind === "side-by-side");
  }

  /** `replay` is undefined while the runs are being made. */
  take(events, replay) {
    const { lanes, transport } = this;
    for (const event of events) {
      const lane = event.start ? lanes[this.started++ % lanes.length] : lanes.find(({ run }) => run === event.run);
      lane.take(event);
    }
    const { timeline } = lanes[0];
    if (!timeline) return lanes[0].say("Stopped");
    this.root.dataset.terms = this.kind === "side-by-side" ? "guess differs" : timeline.chunked ? "new" : [...timeline.terms].join(" ");
    if (this.kind === "run") return transport.clock === timeline ? transport.update() : transport.load(timeline, replay);
    if (replay !== undefined) return transport.load(this.sharedClock(), replay);
    transport.spareCores(true);
    for (const lane of lanes) lane.draw(lane.timeline?.steps);
  }

  /** A race's steps are all its frames, in the order of their timestamps. Side by side, step n is each run's nth. */
  sharedClock() {
    const timelines = this.lanes.map(({ timeline }) => timeline);
    const [{ allAtOnce, steps }] = timelines;
    if (this.kind === "race") {
      const times = timelines.flatMap(({ frames }) => frames.map((frame) => frame.seconds)).sort((a, b) => a - b);
      // Slow motion follows the diffusion lane, but must not make the baseline take all day.
      const paced = Math.min(Math.max(2 * steps, 24), times.length);
      return { steps: times.length, secondsAt: (step) => times[step - 1] ?? 0, ending: true, allAtOnce, paced };
    }
    const secondsAt = (step) => Math.max(...timelines.map((timeline) => timeline.secondsAt(Math.min(step, timeline.steps))));
    return { steps: Math.max(...timelines.map((timeline) => timeline.steps)), secondsAt, allAtOnce, ending: true };
  }

  /** Side by side: each run's verdict, its clashes, and where it differs from the most careful one. */
  describe(findings) {
    this.findings = findings;
    for (const [index, lane] of this.lanes.entries()) {
      lane.timeline.insights = findings[index].insights;
      lane.drawn = null;
    }
    this.transport.draw();
  }

  draw(step) {
    const now = this.transport.clock.secondsAt(step);
    for (const [index, lane] of this.lanes.entries()) {
      const { frames, steps, offset } = lane.timeline;
      lane.draw(this.kind === "race" ? frames.findLastIndex((frame) => frame.seconds <= now) + 1 : Math.min(step, steps));
      if (!this.findings.length) continue;
      const { verdict, compared, differences = [], insights } = step >= steps ? this.findings[index] : {};
      const clashes = insights?.clashes && plural(insights.clashes.length, "clash", "es");
      for (const [name, text] of Object.entries({ judged: verdict?.text, compared, clashes })) lane.root.querySelector(`.${name}`).textContent = text ?? "";
      lane.root.querySelector(".judged").className = `judged verdict ${verdict?.level}`;
      for (const node of lane.root.querySelectorAll(".canvas .token")) node.toggleAttribute("data-differs", differences.includes(node.dataset.position - offset));
    }
  }
}
