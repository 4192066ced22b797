// A run's frames, indexed so that the canvas after any step can be looked up without a replay.

import { hexBytes } from "./glyphs.js";

export class Timeline {
  constructor({ settings, model, baseline, layout, fixed_canvas, has_passes, verifiable, kept, pinned, renoised, title, prompt, unverified_kept }) {
    this.settings = settings;
    this.model = model;
    this.frames = []; // step n is frames[n - 1]; step 0 is the blank canvas
    this.pieces = new Map();
    this.segments = {}; // by position: the highlighted parts of a settled token in code
    this.ending = null;
    this.title = title;
    this.prompt = prompt;
    this.unverifiedKept = unverified_kept; // of the text that this run was given
    this.fixedCanvas = fixed_canvas;
    this.layout = layout;
    this.verifiable = verifiable;
    // The legend names only what this run has.
    this.terms = new Set(this.fixedCanvas && Object.keys(pinned).length ? ["given"] : []);
    this.baseline = baseline;
    this.chunked = !has_passes; // its frames are a server's chunks, and say nothing of passes
    this.budgets = []; // by block: [first position, most passes]
    // A run that continues or repairs an answer counts its positions from the text it kept.
    this.offset = kept.length;
    // By position: [{ step, state, token }].
    this.histories = [...kept, ...renoised].map((id, position) => [
      { step: 0, state: position < kept.length ? "settled" : "taken-back", token: { id, given: true } },
    ]);
    for (const [position, id] of Object.entries(pinned)) {
      this.histories[this.offset + Number(position)] = [{ step: 0, state: "settled", token: { id, given: true } }];
    }
  }

  get steps() {
    return this.frames.length;
  }

  secondsAt(step) {
    return this.frames[step - 1]?.seconds ?? 0;
  }

  add({ frames = [], pieces = {}, segments = {}, budgets = [], end = null }) {
    this.ending = end;
    this.budgets.push(...budgets);
    Object.assign(this.segments, segments);
    for (const [id, hex] of Object.entries(pieces)) this.pieces.set(Number(id), hexBytes(hex));
    for (const frame of frames) {
      const step = this.frames.push(frame);
      const note = (state, token) => {
        (this.histories[this.offset + token.position] ??= []).push({ step, state, token });
        this.terms.add(state);
        if (this.settings.sampler === "verified" && token.check) this.terms.add(token.check);
      };
      for (const at of frame.taken_back) note("taken-back", this.histories[this.offset + at].at(-1).token);
      for (const token of frame.settled) note("settled", token);
      for (const token of frame.drafted) note("draft", token);
      for (const token of frame.guesses) note("guess", token);
    }
  }

  historyAt(position, step) {
    if (this.chunked) return [];
    return (this.histories[position] ?? []).filter((event) => event.step <= step && !event.token.given);
  }

  /** { state, token, step, was }: `was` is the token that this very step took back. */
  cellAt(position, step) {
    const history = this.histories[position] ?? [];
    const index = history.findLastIndex((event) => event.step <= step);
    const event = history[index];
    const undone = [history[index - 1], event].find((e) => e?.step === step && e.state === "taken-back");
    const gone = !event || event.state === "taken-back" || (event.state === "guess" && event.step < step);
    return { ...(gone ? { state: "masked" } : event), was: undone?.token };
  }

  cellsAt(step) {
    return Array.from(this.histories, (_, position) => this.cellAt(position, step));
  }
}
