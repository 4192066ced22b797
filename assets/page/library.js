// The Library: saved results, the user's tours, and the catalogue of models.

import { openTab, parts } from "./channel.js";
import { onPress, recall, remember } from "./dom.js";
import { TourEditor } from "./tour-editor.js";

export async function mount(root, channel) {
  root.innerHTML = (await channel.fetch("page")).html;
  const [search, otherModel] = [root.querySelector("#saved-search"), root.querySelector(".other-model")];
  const tours = new TourEditor(root.querySelector(".tour-editor"), channel, async (id) => (await parts.playground.promise).playTour(id, true));
  let [pages, listed] = [1, null];

  const list = (change) => channel.query("list", { search: search.value, pages, ...change });
  const shelves = { saved: list, tours: () => tours.change({ action: "show" }), models: () => channel.query("catalogue", { precision: otherModel.precision.value }) };
  const load = async (choice) => (await parts.models.promise).load(choice);

  function showShelf(name = recall("shelf") ?? "saved") {
    remember("shelf", name);
    root.querySelector(`[data-switch][value=${name}]`).checked = true;
    for (const shelf of root.querySelectorAll("[data-shelf]")) shelf.hidden = shelf.dataset.shelf !== name;
    shelves[name]();
  }

  async function open({ id, kind }, action = "open_saved") {
    if (kind === "Sweep") return (await openTab("explore")).open(id);
    const playground = await openTab("playground");
    playground.run(action, { id, from_library: true });
    playground.channel.player.root.focus();
  }

  channel.receivers.list = (html) => {
    if (html === listed) return; // a redraw would undo a Delete that waits to be confirmed
    channel.fill("list", (listed = html));
    for (const time of root.querySelectorAll("time")) time.textContent = new Date(time.dataset.seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  };
  search.addEventListener("input", () => list());
  otherModel.addEventListener("submit", (event) => {
    event.preventDefault();
    load(Object.fromEntries(new FormData(otherModel)));
  });
  root.addEventListener("change", async ({ target }) => {
    if (target.dataset.switch) showShelf(target.value);
    if (target.name === "precision") showShelf();
    if (target.matches(".title")) {
      listed = null;
      channel.fetch("list", { pages: 0, rename: target.parentNode.dataset.id, title: target.value });
    }
    if (!target.files?.length) return;
    const opened = await channel.fetch("open_file", { path: (await channel.upload(target.files))[0] });
    target.value = "";
    channel.apply({ notice: opened.notice ?? {} });
    if (opened.id) open(opened);
    if (!opened.tour) return;
    tours.id = opened.tour;
    showShelf("tours");
  });
  onPress(root, {
    open: (entry) => open(entry),
    again: (entry) => open(entry, entry.kind === "Race" ? "race" : "run_again"),
    delete: ({ id }) => list({ delete: id }),
    older: () => list({ pages: ++pages }),
    load: ({ model }) => load({ model, precision: otherModel.precision.value }),
  });
  document.addEventListener("click", ({ target }) => target.dataset.tabId === "library" && showShelf());
  document.addEventListener("models-switched", () => showShelf());
  showShelf();
  parts.library.resolve({ showShelf });
}
