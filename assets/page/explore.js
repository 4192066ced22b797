// The Explore tab: a sweep's plan, beside its results.

import { openTab, parts } from "./channel.js";
import { onPress, recall, remember } from "./dom.js";
import { ModeForm } from "./form.js";

export async function mount(root, channel) {
  const { html, modes, first_mode } = await channel.fetch("page");
  root.innerHTML = html;
  let [id, view] = [null, {}]; // of the sweep on screen. With no id, that is the recording.

  const form = new ModeForm(channel, "plan", modes, showPlan);
  function showPlan(mode) {
    remember("explored", mode);
    form.show(mode);
  }

  function open(saved) {
    remember("sweep", (id = saved));
    view = {};
    channel.fill("stage", "");
    channel.query("show", { id, view });
  }

  function start() {
    if (channel.isBusy) return channel.apply({ notice: { error: "A sweep is running. Wait for it, or press Stop." } });
    view = {};
    for (const region of ["sweep", "charts", "stage"]) channel.fill(region, "");
    remember("sweeping", true);
    channel.ask("sweep", form.values);
  }

  async function playPoint(cell) {
    await channel.query("play_point", { id, view, cell });
    root.querySelector(".player")?.focus();
  }

  Object.assign(channel.receivers, {
    estimate: (text) => (channel.region("estimate").textContent = text),
    shown: (saved) => remember("sweep", (id = saved)),
    done: () => remember("sweeping", false),
    adopted: async ({ mode, values }) => (await openTab("playground")).replace(mode, values, "generate", { insists: true }),
  });
  form.side.addEventListener("form-changed", () => {
    clearTimeout(form.timer);
    form.timer = setTimeout(() => channel.query("estimate", form.values), 200);
  });
  root.addEventListener("submit", (event) => {
    event.preventDefault();
    start();
  });
  root.addEventListener("change", async ({ target }) => {
    if (target.files?.length) {
      form.set({ file_name: target.files[0].name, path: (await channel.upload(target.files))[0] });
      target.value = "";
    } else if (target.matches(".sweep [data-view]")) {
      view[target.dataset.view] = { task: Number(target.value), measure: target.value, by_steps: target.checked }[target.dataset.view];
      channel.query("show", { id, view });
    }
  });
  root.addEventListener("point-picked", ({ detail }) => playPoint(detail));
  onPress(root, {
    stop: () => channel.stop(),
    play_point: ({ cell }) => playPoint(JSON.parse(cell)),
    adopt: () => channel.query("recommended", { id, view }),
    sweep_mine: async () => {
      const { mode, form: theirs } = await parts.playground.promise;
      showPlan(Object.keys(modes).find((name) => modes[name].playground_modes.includes(mode)) ?? first_mode);
      const asked = theirs.controls.filter((control) => control.matches("#prompt *, .asked textarea"));
      form.set({ source: "prompt", ...Object.fromEntries(asked.map(({ name, value }) => [name, value])) });
      start();
    },
  });
  document.addEventListener("models-switched", async () => {
    Object.assign(modes, (await channel.fetch("page")).modes);
    form.show(form.mode);
  });
  showPlan(recall("explored") ?? first_mode);
  open(recall("sweep"));
  if (recall("sweeping")) channel.apply({ notice: { info: "The reload stopped the sweep. Its finished answers are in the Library." }, done: true });
  parts.explore.resolve({ open: (saved) => (channel.isBusy ? start() : open(saved)) });
}
