// Switches models and connects servers. It has a channel of its own, so a download outlasts other work.

import { openTab, parts } from "./channel.js";
import { onPress, remember } from "./dom.js";

export async function mount(root, channel) {
  root.classList.add("toast");
  root.id = "models-notice";
  root.innerHTML = `<div data-region="progress"></div><div data-region="notice"></div><button class="tool" data-do="dismiss"></button>`;
  const playground = await parts.playground.promise;
  const showChoice = () => channel.query("choice", { mode: playground.mode, server: playground.server });
  function serve(server = "") {
    remember("server", (playground.server = server), localStorage);
    showChoice();
  }
  Object.assign(channel.receivers, {
    model: (html) => {
      // Redrawing would close its menu, and lose what is being typed there.
      if (!playground.channel.region("model").querySelector(":popover-open")) playground.channel.fill("model", html);
    },
    server: serve,
    switched: () => {
      playground.followModels();
      document.dispatchEvent(new Event("models-switched"));
      setTimeout(() => root.querySelector(".error") || channel.apply({ notice: {} }), 6000);
    },
  });
  onPress(document, {
    serve: ({ server }) => serve(server),
    switch: ({ model }) => channel.ask("switch", { model }),
    catalogue: async () => (await openTab("library")).showShelf("models"),
    dismiss: () => (channel.isBusy ? channel.stop() : channel.apply({ notice: {} })),
  });
  playground.root.addEventListener("submit", async (event) => {
    const form = event.target.closest(".connect");
    if (!form) return;
    event.preventDefault();
    const problem = form.querySelector("[role=alert]");
    problem.textContent = "Connecting…";
    const { server, notice } = await channel.fetch("connect", Object.fromEntries(new FormData(form)));
    problem.textContent = notice?.error ?? "";
    if (!server) return;
    form.closest("[popover]").hidePopover();
    serve(server);
  });
  parts.models.resolve({ showChoice, load: (choice) => channel.ask("switch", choice) });
}
