// Follow-ups in chat. Each turn is a saved run, and the browser keeps their ids. So a conversation
// outlasts a reload and a restart of the server, and all of the browser's tabs share it.

import { onPress, recall, remember } from "./dom.js";

const stored = () => ({ turns: [], cleared: [], ...recall("turns", localStorage) });
const store = (changes) => remember("turns", { ...stored(), ...changes }, localStorage);

export class Conversation {
  constructor(playground) {
    const { channel, root, form } = playground;
    Object.assign(this, { playground, channel, bar: root.querySelector(".follow-up"), box: root.querySelector("#follow-up") });
    this.box.value = recall("follow-up") ?? "";
    this.giveBack();
    Object.assign(channel.receivers, {
      conversation: (change) => this.isOpen && this.record(change),
      thread: (html) => {
        channel.fill("thread", html);
        root.querySelector(".thread")?.scrollBy(0, 1e6);
      },
      // A conversation from an earlier release has no settings kept, but its last turn knows its system prompt.
      system: (system) => system && !recall("chat-settings", localStorage) && this.isOpen && form.set({ system }),
    });
    this.box.addEventListener("input", () => remember("follow-up", this.box.value));
    this.box.addEventListener("keydown", (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && this.send(event));
    this.bar.addEventListener("submit", (event) => this.send(event));
    for (const type of ["input", "click"]) form.side.addEventListener(type, () => setTimeout(() => this.keepSettings()));
    addEventListener("turns-adopted", () => this.isOpen && this.showLastTurn());
    addEventListener("offline", () => this.giveBack());
    addEventListener("storage", ({ key }) => key === "mercury-turns" && this.isOnStage && !channel.isBusy && this.showLastTurn());
    onPress(root, {
      retry: () => channel.isBusy || this.ask(""),
      earlier_conversation: () => {
        store({ turns: stored().cleared, cleared: stored().turns });
        this.showLastTurn();
      },
    });
  }

  get isOpen() {
    return this.playground.modes[this.playground.mode].converses;
  }

  get lastTurn() {
    return this.isOpen ? stored().turns.at(-1) : undefined;
  }

  /** A conversation goes on with the settings that the form last had, and never with Retry's. */
  keepSettings() {
    const { values, node } = this.playground.form;
    if (this.isOpen) remember("chat-settings", { ...values, prompt: undefined, model: node.dataset.model }, localStorage);
  }

  keptSettings(mode) {
    return this.playground.modes[mode].converses && stored().turns.length ? recall("chat-settings", localStorage) : null;
  }

  showLastTurn() {
    this.playground.ask("enter", { id: this.lastTurn });
  }

  /** The box is emptied at once, so that whatever is typed next is safe. */
  send(event) {
    event.preventDefault();
    if (!this.box.value.trim()) return;
    if (this.channel.isBusy && this.playground.action !== "enter") return this.channel.apply({ notice: { info: "An answer is still being written. Wait for it, or press Stop." } });
    remember("unanswered", this.box.value);
    this.ask(this.box.value);
    remember("follow-up", (this.box.value = ""));
  }

  ask(message) {
    this.playground.shown = this.lastTurn;
    this.playground.ask("follow_up", { message, turns: stored().turns });
  }

  /** A message of which no turn came goes back to its box. */
  giveBack() {
    if (!recall("unanswered")) return;
    remember("follow-up", (this.box.value = [recall("unanswered"), this.box.value].filter(Boolean).join("\n")));
    remember("unanswered", null);
  }

  record(change) {
    const { shown, previous } = this.playground;
    const { turns, cleared } = stored();
    if (change === "begun") store({ turns: [shown], cleared: turns.length > 1 ? turns : cleared });
    else store({ turns: change === "extended" ? [...turns, shown] : turns.map((turn) => (turn === previous ? shown : turn)) });
    this.hasEarlier = change === "begun" && turns.length > 1;
    if (change === "extended") remember("unanswered", null);
  }

  /** Call when an action has ended. */
  settle() {
    this.giveBack();
    this.draw();
  }

  draw() {
    const { turns } = stored();
    const id = this.playground.shown;
    this.isOnStage = this.isOpen && turns.includes(id);
    this.bar.hidden = !this.isOnStage;
    (this.channel.queries ??= {}).thread = null; // an answer that is on its way is out of date
    if (this.isOpen && turns.length && id) this.channel.query("thread", { turns, id, has_earlier: this.hasEarlier });
    else this.channel.fill("thread", "");
  }
}
