// One prompt at several values of a setting. Each run shows as it is made; then all play together.

import { create, downloadLinks, toolButton } from "../page/dom.js";
import { plural } from "./figures.js";
import { Lane } from "./lane.js";
import { sideBySide } from "./markup.js";
import { Transport } from "./transport.js";

const VARIED = { steps: "Steps", creativity: "Creativity", sampler: "Sampler", seed: "Seed" };

export function mount(root, trigger) {
  const tab = root.closest(".tour") ? null : root.closest(".playground");
  let view;

  function show(isShown) {
    view?.transport.playback.stop();
    view = null;
    root.replaceChildren();
    root.toggleAttribute("data-empty", !isShown);
    tab?.toggleAttribute("data-side-by-side", isShown);
  }
  tab?.addEventListener("player-used", ({ target }) => target.closest("#player") && show(false));
  show(false);

  return (message) => {
    if (message.hidden || message.plan) show(!message.hidden);
    if (message.plan) {
      root.toggleAttribute("data-recorded", Boolean(message.recorded));
      root.innerHTML = sideBySide(message.plan.labels.length);
      view = new View(root.firstElementChild, message.plan);
      if (!root.closest(".tour")) root.prepend(header(message, trigger));
      root.dispatchEvent(new CustomEvent("player-used", { bubbles: true }));
    }
    if (message.results) view?.describe(message.results, message.measuring);
    if (message.events) view?.take(message.events, message.replay);
  };
}

function header(message, trigger) {
  const { plan, recorded, can_vary } = message;
  const node = create("header", "side-by-side-header");
  const words = node.appendChild(create("p"));
  words.append(create("b", "", plan.asked), ` · ${recorded ?? plan.about}`);
  words.title = words.textContent;
  if (recorded) {
    node.appendChild(toolButton("Run my prompt", () => trigger("vary", { varies: plan.varies }))).classList.add("strong");
  } else if (can_vary) {
    const chooser = Object.assign(node.appendChild(create("select")), { ariaLabel: "What varies" });
    chooser.append(...Object.entries(VARIED).map(([name, label]) => new Option(`Vary: ${label}`, name, false, name === plan.varies)));
    chooser.addEventListener("change", () => trigger("vary", { varies: chooser.value }));
  }
  node.append(downloadLinks(message));
  return node;
}

class View {
  constructor(root, { labels }) {
    this.root = root;
    this.lanes = [...root.querySelectorAll(".lane")].map((node) => new Lane(node, 0));
    for (const [index, label] of labels.entries()) this.lanes[index].root.querySelector("h4").textContent = label;
    this.transport = new Transport(root, (step) => this.draw(step));
    this.results = [];
    root.toggleAttribute("data-shows-clashes", true);
  }

  /** `replay` is undefined while the runs are being made. */
  take(events, replay) {
    for (const event of events) this.lanes.find(({ run }) => run === (event.start ? undefined : event.run))?.take(event);
    this.root.dataset.terms = "clash differs";
    if (replay === undefined) {
      this.transport.spareCores(true);
      return this.draw(Infinity);
    }
    // Step n is each run's nth pass, so the runs with few steps are seen to end first.
    const timelines = this.lanes.map(({ timeline }) => timeline);
    const { steps, prompt, allAtOnce } = timelines.reduce((a, b) => (b.steps > a.steps ? b : a));
    const secondsAt = (step) => Math.max(...timelines.map((own) => own.secondsAt(Math.min(step, own.steps))));
    this.transport.load({ steps, secondsAt, prompt, allAtOnce, ending: true }, replay);
  }

  describe(results, measuring) {
    Object.assign(this, { results, measuring });
    for (const [index, lane] of this.lanes.entries()) {
      if (lane.timeline) lane.timeline.insights = results[index].insights;
      lane.drawn = null;
    }
    if (this.transport.clock) this.transport.draw();
  }

  draw(step) {
    for (const [index, lane] of this.lanes.entries()) {
      if (!lane.timeline) continue;
      lane.draw(Math.min(step, lane.timeline.steps));
      const { verdict, compared, differences, insights } = (step >= lane.timeline.steps && this.results[index]) || {};
      const clashes = insights?.clashes ? plural(insights.clashes.length, "clash", "es") : insights && this.measuring && "Measuring clashes…";
      for (const [name, text] of Object.entries({ judged: verdict?.text, compared, clashes })) lane.root.querySelector(`.${name}`).textContent = text || "";
      lane.root.querySelector(".judged").dataset.level = verdict?.level;
      for (const node of lane.root.querySelectorAll(".canvas .token")) {
        node.toggleAttribute("data-differs", Boolean(differences?.includes(node.dataset.position - lane.timeline.offset)));
      }
    }
  }
}
