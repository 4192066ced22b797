// Why: which tokens clash, what one depended on, and why it settled when it did. The model is asked.

import { create } from "../page/dom.js";
import { plural } from "./figures.js";

const ORDINALS = { one: "st", two: "nd", few: "rd", other: "th" };
const ordinal = (number) => number + ORDINALS[new Intl.PluralRules("en", { type: "ordinal" }).select(number)];
export const percent = (share) => {
  if (share < 0.001 || (share > 0.999 && share < 1)) return share < 0.5 ? "<0.1%" : ">99.9%";
  return `${(share * 100).toFixed(share < 0.1 || (share > 0.99 && share < 1) ? 1 : 0)}%`;
};

export class Insights {
  constructor(lane, canvas) {
    Object.assign(this, { lane, canvas, player: canvas.closest(".player") });
    canvas.addEventListener("click", ({ target }) => this.choose(target.closest(".token.settled:not(.given)")));
    canvas.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.click());
    this.button = this.player.querySelector("[data-clashes]"); // only a player of one run has it
    this.button?.addEventListener("click", async () => {
      const isOn = this.player.toggleAttribute("data-shows-clashes");
      if (isOn && !lane.timeline.insights.clashes) await this.ask("clashes");
      else lane.redraw();
    });
  }

  start() {
    this.chosen = this.problem = this.asking = null;
    if (this.button) this.player.removeAttribute("data-shows-clashes");
  }

  choose(node) {
    const { timeline, step } = this.lane;
    const position = Number(node?.dataset.position);
    const isAnother = node && position - timeline.offset !== this.chosen?.position;
    this.chosen = isAnother ? { step: timeline.cellAt(timeline.histories[position], step).step, position: position - timeline.offset } : null;
    if (this.chosen && !this.dependence && timeline.canAsk && timeline.ending && timeline.shownInsights) {
      this.ask(`dependence?${new URLSearchParams(this.chosen)}`);
    } else this.lane.redraw();
  }

  async ask(question) {
    const { lane } = this;
    const { timeline } = lane;
    Object.assign(this, { asking: question, problem: null });
    lane.redraw();
    const answer = await fetch(`/insights/${lane.run}/${question}`, { method: "POST" })
      .then((response) => response.json())
      .catch(() => ({ problem: "The server did not answer." }));
    if (timeline !== lane.timeline) return;
    if (this.asking === question) Object.assign(this, { asking: null, problem: answer.problem });
    if (!answer.problem) timeline.insights = answer;
    lane.redraw();
  }

  get dependence() {
    const { step, position } = this.chosen ?? {};
    return this.lane.timeline.shownInsights?.dependences.find((found) => found.step === step && found.position === position);
  }

  clashOf(position, step) {
    const { timeline } = this.lane;
    return timeline.shownInsights?.clashes?.find((found) => found.step === step && found.position === position - timeline.offset);
  }

  /** Marks the tokens that the lane has just drawn. */
  draw(timeline, cells) {
    const influences = this.dependence?.influences ?? [];
    for (const node of this.canvas.querySelectorAll(".token")) {
      const position = Number(node.dataset.position);
      const rank = influences.findIndex(({ positions }) => positions.includes(position - timeline.offset));
      node.toggleAttribute("data-misfit", cells[position]?.state === "settled" && Boolean(this.clashOf(position, cells[position].step)));
      node.toggleAttribute("data-asked", position - timeline.offset === this.chosen?.position);
      node.toggleAttribute("data-influence", rank >= 0);
      if (rank >= 0) node.style.setProperty("--rank", rank);
    }
    if (!this.button) return;
    const clashes = timeline.shownInsights?.clashes;
    const isOn = this.player.hasAttribute("data-shows-clashes");
    this.button.hidden = !(timeline.ending && timeline.shownInsights && (clashes || timeline.canAsk));
    this.button.ariaPressed = isOn;
    this.button.textContent = !isOn ? "Mark the clashes" : clashes ? `${plural(clashes.length, "clash", "es")} marked` : (this.problem ?? "Measuring…");
  }

  /** The inspector's lines about a settled token. */
  explain(position, { step, token }, history, nameAt) {
    const { timeline } = this.lane;
    const lines = [create("p", "why", whyThen(timeline, step, token, history))];
    const clash = this.clashOf(position, step);
    if (clash) lines.push(create("p", "misfit", `It clashes: ${percent(clash.before)} falls to ${percent(clash.after)} once the others of its pass are visible.`));
    if (position - timeline.offset !== this.chosen?.position) {
      return timeline.canAsk && timeline.shownInsights ? [...lines, create("p", "", "Click it to see what it depended on.")] : lines;
    }
    lines.push(create("h4", "", "It depended on"));
    if (!this.dependence) return [...lines, create("p", "", this.asking ? "Measuring…" : (this.problem ?? "That was not measured."))];
    const { probability, influences, tried, visible } = this.dependence;
    const list = create("ol", "influences");
    for (const { positions, without } of influences) {
      list.appendChild(create("li")).append(create("code", "", positions.map(nameAt).join(" ")), create("span", "", `${percent(probability)} → ${percent(without)}`));
    }
    const scope = tried < visible ? `the ${tried} nearest of ${visible}` : `all ${visible}`;
    const method = visible ? `Of what had settled by then, ${scope} were hidden in turn.` : "Nothing else had settled, so only the prompt counted.";
    return [...lines, list, create("p", "", `${visible && !influences.length ? "Nothing on the canvas mattered much. " : ""}${method}`)];
  }
}

function whyThen({ settings, baseline, frames }, step, token, history) {
  if (baseline) return "It was next in reading order.";
  if (settings.sampler === "verified") {
    const wasDraft = history.at(-2)?.state === "draft";
    return {
      exact: wasDraft ? "It was a draft, and the base model agreed." : "The base model chose it, after the text before.",
      lenient: "The steps were running out, and the base model nearly agreed.",
      unchecked: "The steps were running out, so the guess settled unchecked.",
    }[token.check];
  }
  if (settings.sampler === "threshold" && token.confidence >= settings.threshold) return `It reached the threshold of ${percent(settings.threshold)}.`;
  const { settled, guesses } = frames[step - 1];
  const open = [...settled, ...guesses];
  const due = `Step ${step} settled ${settled.length} of ${plural(open.length, "open position")}`;
  if (!guesses.length) return `Step ${step} settled all that was left.`;
  if (["random", "sedd"].includes(settings.sampler)) return `${due}, by chance.`;
  const rank = 1 + open.filter(({ confidence }) => confidence > token.confidence).length;
  const cause = ["margin", "entropy"].includes(settings.sampler) ? `Its ${settings.sampler}` : "Spacing, noise or a penalty";
  return `${due}, and this was the ${rank > 1 ? `${ordinal(rank)} ` : ""}surest.${rank > settled.length ? ` ${cause} put it ahead.` : ""}`;
}
