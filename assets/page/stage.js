// Applies the server's updates to a part of the page, a scene of a tour, or an exported file.

import { Player } from "../player/player.js";
import { layouts } from "../uses/layouts.js";
import { drawCharts } from "./charts.js";
import { copyText, download, onPress, setHtml } from "./dom.js";
import { enrich } from "./rich-text.js";

const HOURS_A_MONTH = 730;

export class Stage {
  /** Each key of an update names one of `receivers`, or else a region to fill with HTML. */
  constructor(root) {
    this.root = root;
    this.receivers = {
      stage: (html) => this.newPlayer(html),
      frames: ({ events, replay }) => this.player.take(events, replay),
      findings: (findings) => this.player.describe(findings),
    };
    const sourceOf = (node) => node.closest("[data-source]").dataset;
    // A layout may let the reader change the answer on the canvas, as by rejecting an edit.
    root.addEventListener("answer-edited", ({ target, detail }) => target.closest(".lane").querySelector(".answer")?.setAttribute("data-source", detail));
    root.addEventListener("input", ({ target }) => target.closest(".cost") && drawCost(target.form));
    root.addEventListener("click", ({ target }) => target.closest(".menu a")?.closest(".menu").hidePopover());
    onPress(root, {
      copy: async (_, button) => {
        const shown = button.closest(".menu")?.previousElementSibling ?? button;
        shown.dataset.confirmation = (await copyText(sourceOf(button).source)) ? "Copied" : "Could not copy";
        setTimeout(() => delete shown.dataset.confirmation, 1500);
      },
      save: ({ ending, text }, button) => download(URL.createObjectURL(new Blob([text ?? sourceOf(button).source])), `answer.${ending}`),
    });
  }

  region(name) {
    return this.root.querySelector(`[data-region="${name}"]`);
  }

  apply(update) {
    for (const [name, value] of Object.entries(update)) (this.receivers[name] ?? ((html) => this.fill(name, html)))(value);
  }

  fill(name, html) {
    const node = this.region(name);
    if (!node) return;
    setHtml(node, html);
    for (const body of node.querySelectorAll("[data-body]")) {
      const data = JSON.parse(body.dataset.body);
      const { answer, showsAnswer } = layouts[data.layout];
      if (showsAnswer && body.hasAttribute("data-is-extra")) body.remove();
      else body.append(answer(data));
    }
    node.querySelectorAll(".markdown").forEach(enrich);
    node.querySelectorAll(".charts").forEach(drawCharts);
    node.querySelectorAll(".cost").forEach(drawCost);
  }

  newPlayer(html) {
    this.player?.transport.playback.stop();
    this.fill("stage", html);
    this.fill("details", "");
    this.player = new Player(this.region("stage").firstElementChild);
    if (this.region("stage").id === "player") this.region("answer").id = "answer";
  }
}

/** What the measured speeds would cost on rented hardware. */
function drawCost(form) {
  const [hourly, volume] = [form.hourly.valueAsNumber, form.volume.valueAsNumber];
  for (const row of form.querySelectorAll("[data-speed]")) {
    for (const [index, factor] of [hourly, hourly * volume, volume / HOURS_A_MONTH].entries()) {
      const cost = (factor * 1e6) / row.dataset.speed / 3600;
      const digits = cost < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
      row.cells[index + 1].textContent = Number.isFinite(cost) && cost >= 0 ? cost.toLocaleString("en", digits) : "–";
    }
  }
}

export function showExported(main, update) {
  new Stage(main).apply(update);
  main.querySelector(".player")?.focus({ preventScroll: true });
}
