// Two or three lanes. Each is shown live while it runs; then all replay on one clock.

import { Lane } from "./lane.js";
import { RACE } from "./markup.js";
import { mountPlayer, Transport } from "./transport.js";

export const mount = (root) => mountPlayer(root, RACE, Race);

class Race {
  constructor(root) {
    this.root = root;
    this.lanes = [new Lane(root.querySelector(".diffusion"), 32), ...[".baseline", ".third"].map((name) => new Lane(root.querySelector(name), 0))];
    this.started = 0;
    this.transport = new Transport(root, (step) => this.drawTogether(step));
  }

  say(status) {
    for (const lane of this.lanes) lane.say(status);
  }

  /** `replay` is undefined while the race is live. */
  take(events, replay) {
    if (replay !== undefined) this.started = 0;
    for (const event of events) {
      const lane = event.start ? this.lanes[this.started++] : this.lanes.find(({ run }) => run === event.run);
      lane?.take(event);
    }
    if (replay !== undefined) return this.transport.load(this.sharedClock(), replay);
    this.transport.spareCores(true);
    for (const lane of this.lanes) {
      if (lane.timeline) lane.draw(lane.timeline.steps);
      else lane.say("Waits its turn, so that no two share cores");
    }
  }

  /** Its steps are all lanes' frames, in the order of their own timestamps. */
  sharedClock() {
    const frames = this.lanes.flatMap((lane) => lane.timeline?.frames ?? []);
    const times = frames.map((frame) => frame.seconds).sort((a, b) => a - b);
    const { prompt, allAtOnce, steps } = this.lanes[0].timeline;
    // Slow motion follows the diffusion lane, but must not make the baseline take all day.
    const paced = Math.min(Math.max(2 * steps, 24), times.length);
    return { steps: times.length, secondsAt: (step) => times[step - 1] ?? 0, ending: true, prompt, allAtOnce, paced };
  }

  drawTogether(step) {
    const now = this.transport.clock.secondsAt(step);
    for (const lane of this.lanes) lane.draw(lane.timeline?.frames.findLastIndex((frame) => frame.seconds <= now) + 1);
  }
}
