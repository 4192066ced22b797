// The page's end of mercury_ui/page/channel.py, and the way from one tab to another.

import { create, remember, showNotice } from "./dom.js";
import { Stage } from "./stage.js";

const UNREACHABLE = { notice: { error: "The server did not answer. Check that the app is running." } };

export class Channel extends Stage {
  constructor(root, send, server) {
    super(root);
    Object.assign(this, { send, server, turn: 0, tab: crypto.getRandomValues(new Uint32Array(4)).join("-") });
    Object.assign(this.receivers, {
      notice: (notice) => showNotice(this.region("notice"), notice),
      progress: (progress) => this.showProgress(progress),
      warnings: (warnings) => this.region("warnings")?.replaceChildren(...warnings.map((text) => create("p", "notice", text))),
    });
  }

  /** Starts an action in place of the last one. Its updates arrive at `deliver`. */
  ask(name, sent = {}) {
    this.apply({ notice: {}, progress: null });
    this.isBusy = true;
    this.send({ name, tab: this.tab, sent: { ...sent, tab: this.tab, turn: ++this.turn } });
  }

  deliver({ turn, ...update }) {
    if (turn !== this.turn) return;
    if (turn === this.stoppedTurn && !update.done) this.stop(); // Stop may have arrived before the action did
    if (update.done) this.isBusy = false;
    this.apply(update);
  }

  /** Returns the answer without applying it. */
  fetch(name, sent = {}) {
    return this.server({ ...sent, name, tab: this.tab }).then((update) => update ?? {}, () => UNREACHABLE);
  }

  /** Applies the answer, unless a later query of the same name has been made since. */
  async query(name, sent) {
    const mine = ((this.queries ??= {})[name] = {});
    const update = await this.fetch(name, sent);
    if (this.queries[name] === mine) this.apply(update);
    return update;
  }

  stop() {
    this.stoppedTurn = this.turn;
    this.isBusy = false;
    this.fetch("stop");
  }

  set isBusy(isBusy) {
    this.root.toggleAttribute("data-busy", isBusy);
  }

  get isBusy() {
    return this.root.hasAttribute("data-busy");
  }

  showProgress(progress) {
    if (String(progress) === this.progress) return;
    this.progress = String(progress);
    const nodes = [this.region("progress"), ...document.querySelectorAll(".tour > .progress")];
    for (const node of nodes) showNotice(node, { info: progress?.[0], share: progress?.[1] });
  }

  /** Gives Gradio the files, and returns their paths on the server. */
  async upload(files) {
    const body = new FormData();
    for (const file of files) body.append("files", file);
    const response = await fetch("/gradio_api/upload", { method: "POST", body }).catch(() => null);
    if (response?.ok) return response.json();
    this.apply({ notice: { error: "The file could not be uploaded. It may be too large." } });
    throw new Error("The upload failed");
  }
}

/** What each part of the page offers the others, once it has been drawn. */
export const parts = Object.fromEntries(["playground", "explore", "library", "models"].map((name) => [name, Promise.withResolvers()]));

/** Turns to a tab. Gradio draws it only then. */
export function openTab(name) {
  const tab = document.querySelector(`[role=tab][data-tab-id=${name}]`);
  if (tab.ariaSelected !== "true") tab.focus({ preventScroll: true }); // the control that had the focus is about to be hidden
  tab.click();
  return parts[name].promise;
}

document.addEventListener("click", ({ target }) => target.dataset.tabId && remember("tab", target.dataset.tabId));
