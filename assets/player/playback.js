// Which step is on screen. It plays on the run's own timestamps, and never calls the model.

export class Playback {
  constructor(onChange) {
    this.onChange = onChange;
    this.speed = 1;
    this.step = 0;
    this.playing = false;
  }

  load(timeline, step) {
    this.timeline = timeline;
    this.step = step;
    this.playing = true;
    this.schedule();
  }

  /** Call when frames arrive or the run ends. At real time, a live run shows its newest frame. */
  update() {
    if (!this.timer && this.playing && this.speed === 1) this.step = this.timeline.steps;
    if (this.timer) this.onChange();
    else this.schedule();
  }

  toggle() {
    this.playing = !this.playing;
    if (this.playing && this.timeline.ending && this.step === this.timeline.steps) this.step = 0;
    this.schedule();
  }

  seek(step) {
    this.playing = false;
    this.step = Math.max(0, Math.min(step, this.timeline.steps));
    this.schedule();
  }

  setSpeed(speed) {
    this.speed = speed;
    if (this.timeline) this.schedule();
  }

  stop() {
    clearTimeout(this.timer);
    this.timer = null;
  }

  schedule() {
    const { timeline } = this;
    this.stop();
    if (timeline.ending && this.step === timeline.steps) this.playing = false;
    // The lines of a text that forms all over are planned from its last frame, so slow motion waits for that.
    const waits = timeline.flows && timeline.allAtOnce && !timeline.ending && this.speed !== 1;
    if (this.playing && !waits && this.step < timeline.steps) {
      // One origin for the whole stretch, so that late timers do not add up.
      this.wait(performance.now() - (timeline.secondsAt(this.step) * 1000) / this.speed);
    }
    this.onChange();
  }

  wait(origin) {
    const { timeline, speed } = this;
    const due = (step) => origin + (timeline.secondsAt(step) * 1000) / speed;
    const next = Math.min(this.step + (timeline.stride ?? 1), timeline.steps);
    this.timer = setTimeout(() => {
      this.step = next;
      while (this.step < timeline.steps && due(this.step + 1) <= performance.now()) this.step++;
      if (this.step === timeline.steps || speed !== this.speed) return this.schedule();
      this.wait(origin);
      this.onChange();
    }, due(next) - performance.now());
  }
}
