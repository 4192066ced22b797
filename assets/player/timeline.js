// A run's frames, indexed so that the canvas after any step can be looked up without a replay.

import { hexBytes } from "./glyphs.js";

export class Timeline {
  constructor(header) {
    const { settings, model, baseline, layout, fixed_canvas, has_passes, verifiable, candidates, kept, pinned, renoised } = header;
    const { title, unverified_kept, restores, can_ask, insights } = header;
    Object.assign(this, { settings, model, restores, insights, canAsk: can_ask });
    this.allAtOnce = fixed_canvas || restores; // so it is over too quickly to follow in real time
    this.flows = layout === "whole" || (layout === "masks" && Object.keys(pinned).length > 0) || restores; // see lines.js
    this.stride = candidates; // passes that playing draws together
    this.frames = []; // step n is frames[n - 1]; step 0 is the blank canvas
    this.pieces = new Map();
    this.segments = {}; // by position: the highlighted parts of a settled token in code
    this.ending = null;
    this.title = title;
    this.unverifiedKept = unverified_kept; // of the text that this run was given
    this.fixedCanvas = fixed_canvas;
    this.layout = layout;
    this.verifiable = verifiable;
    // The legend names only what this run has.
    this.terms = new Set(Object.keys(pinned).length ? ["given"] : []);
    this.baseline = baseline;
    this.chunked = !has_passes; // its frames are a server's chunks, and say nothing of passes
    this.budgets = []; // by block: [first position, most passes]
    // A run that continues or repairs an answer counts its positions from the text it kept.
    this.offset = kept.length;
    // By position: [{ step, state, token }].
    const blank = [...kept, ...renoised].map((id, position) => [
      { step: 0, state: position < kept.length ? "settled" : "taken-back", token: { id, given: true } },
    ]);
    for (const [position, id] of Object.entries(pinned)) {
      blank[this.offset + Number(position)] = [{ step: 0, state: "settled", token: { id, given: true } }];
    }
    this.canvases = Array.from({ length: candidates }, () => structuredClone(blank)); // several, in a best-of-N run
    this.shown = 0; // the one that fills the player
  }

  get histories() {
    return this.canvases[this.shown];
  }

  /** Slow motion gives a round of all the canvases the time of one step. */
  get paced() {
    return this.steps / this.canvases.length;
  }

  /** The chooser's scores by `step`, and the best canvas once it has read them all. */
  choiceAt(step) {
    const scores = this.frames.slice(0, step).filter(({ score }) => score !== null).map(({ score }) => score);
    return { scores, chosen: scores.length === this.canvases.length ? scores.indexOf(Math.min(...scores)) : null };
  }

  /** What the model was asked afterwards. That is of the chosen canvas alone. */
  get shownInsights() {
    return this.shown === (this.choiceAt(this.steps).chosen ?? 0) ? this.insights : undefined;
  }

  /** The last of a canvas's own passes, by `step`. */
  ownStep(step, candidate = this.shown) {
    return this.canvases.length === 1 ? step : this.frames.slice(0, step).findLastIndex((frame) => frame.candidate === candidate) + 1;
  }

  get steps() {
    return this.frames.length;
  }

  /** The frames of canvases that share a pass count as one. */
  passesAt(step) {
    return this.frames.slice(0, step).filter((frame) => !frame.shares_pass).length;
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
      const histories = this.canvases[frame.candidate];
      const note = (state, token) => {
        (histories[this.offset + token.position] ??= []).push({ step, state, token });
        this.terms.add(state);
        if (this.settings.sampler === "verified" && token.check && !this.chunked) this.terms.add(token.check);
      };
      for (const at of frame.taken_back) note("taken-back", histories[this.offset + at].at(-1).token);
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
  cellAt(history = [], step = 0) {
    const index = history.findLastIndex((event) => event.step <= step);
    const event = history[index];
    const undone = [history[index - 1], event].find((e) => e?.step === step && e.state === "taken-back");
    const gone = !event || event.state === "taken-back" || (event.state === "guess" && event.step < step);
    return { ...(gone ? { state: "masked" } : event), was: undone?.token };
  }

  cellsAt(step, candidate = this.shown) {
    const latest = this.ownStep(step, candidate);
    return Array.from(this.canvases[candidate], (history) => this.cellAt(history, latest));
  }
}
