// The user's own tours. Changes are sent one at a time, each with all that was typed since the last.

import { download, onPress, recall, remember, setHtml } from "./dom.js";

const CHOSEN = "mercury-tour";

function send(change, keepalive = false) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(change), keepalive };
  return fetch("/tours", request)
    .then((response) => (response.ok ? response.json() : Promise.reject()))
    .catch(() => ({ problem: "The server did not answer, so that was not saved." }));
}

export async function addToTour({ id, view }, button) {
  const { problem, count, id: tour } = await send({ action: "add", tour: localStorage[CHOSEN] ?? "", saved: id, ...JSON.parse(view) });
  if (!problem) localStorage[CHOSEN] = tour;
  button.textContent = problem ?? `Added as scene ${count}`;
}

export class TourEditor {
  constructor(root, channel, present) {
    Object.assign(this, { root, channel, queue: Promise.resolve(), unsaved: recall("tour-words") ?? {} });
    root.addEventListener("input", ({ target }) => {
      const { scene, field } = target.dataset;
      if (!field) return;
      this.unsaved[`${scene} ${field}`] = { tour: this.shown, scene, field, value: target.value };
      this.showState();
      this.queue = this.queue.then(() => this.save());
    });
    root.addEventListener("change", ({ target }) => target.dataset.chooses && this.change({ action: "show", tour: target.value }));
    addEventListener("pagehide", () => this.save(true));
    onPress(root, {
      change: ({ action, scene, by }) => this.change({ action, scene, by, tour: this.shown }),
      present: () => this.queue.then(() => present(this.shown)),
      download: ({ ending }) => this.queue.then(() => download(`/tours/${this.shown}.${ending}`)),
    });
  }

  set id(id) {
    localStorage[CHOSEN] = id;
  }

  async save(keepalive) {
    const typed = Object.entries(this.unsaved);
    if (!typed.length) return;
    const { problem, html } = await send({ action: "write", tour: typed[0][1].tour, words: typed.map(([, words]) => words) }, keepalive);
    // Words that did not reach the server are sent again with the next change.
    for (const [key, words] of typed) if (html && this.unsaved[key] === words) delete this.unsaved[key];
    this.showState(problem);
  }

  change(change) {
    this.queue = this.queue.then(async () => {
      await this.save();
      const { id, html, problem } = await send({ tour: localStorage[CHOSEN] ?? "", ...change });
      if (html) {
        this.id = this.shown = id;
        setHtml(this.root, html);
        for (const { scene, field, value } of Object.values(this.unsaved)) {
          for (const box of this.root.querySelectorAll(`[data-scene="${CSS.escape(scene)}"][data-field=${field}]`)) box.value = value;
        }
      }
      this.showState(problem);
    });
  }

  showState(problem) {
    remember("tour-words", this.unsaved);
    this.channel.apply({ notice: { error: problem } });
    const line = this.root.querySelector(".saving");
    if (line) line.textContent = Object.keys(this.unsaved).length ? (problem ? "Not saved" : "Saving…") : "All saved";
  }
}
