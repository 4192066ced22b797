// The user's own tours: their scenes, captions and conclusion. Each change is saved at once.

import { create, editTour, keepingFocus, toolButton } from "./dom.js";
import { mount as mountTour } from "./tour.js";

const INTRODUCTION = "Press “Add to my tour” on any run, race, side-by-side view or sweep, or start a new tour and mix in stock scenes.";

export function mount(root, trigger) {
  const [stage, card] = [create("div"), create("article", "card tour-editor")];
  const problemLine = create("p", "notice error");
  root.append(stage, card);
  const play = mountTour(stage, trigger);
  let pending = Promise.resolve(); // changes go in the order in which they were made

  function send(change, redraws = true) {
    pending = pending.then(async () => {
      const answer = await editTour(change);
      if (redraws && answer.tours) keepingFocus(card, () => draw(answer));
      problemLine.textContent = answer.problem ?? "";
      if (answer.problem) card.prepend(problemLine);
      else problemLine.remove();
    });
  }
  new IntersectionObserver((entries) => entries.at(-1).isIntersecting && !card.contains(document.activeElement) && send()).observe(card);

  function draw({ tours, tour, stock }) {
    const header = create("header");
    card.replaceChildren(header);
    if (!tour) return header.append(create("p", "", INTRODUCTION), toolButton("New tour", () => send({ action: "new" })));
    const change = (action, more) => send({ action, tour: tour.id, ...more });
    const box = (tag, ariaLabel, value, key, scene) => {
      const node = Object.assign(create(tag), { ariaLabel, placeholder: ariaLabel, value, maxLength: key === "title" ? 200 : 20000 });
      node.addEventListener("input", () => send({ action: "write", tour: tour.id, scene, [key]: node.value }, false));
      return node;
    };
    const present = toolButton("Present", () => pending.then(() => play({ id: tour.id, playing: true, presenting: true })));
    const remove = toolButton("Delete tour", (button, { detail }) => {
      if (button.ariaLabel === "Delete tour") button.ariaLabel = "Delete for good?";
      else if (detail < 2) change("delete");
    });
    Object.assign(present, { className: "tool strong", disabled: !tour.scenes.length });
    header.append(
      chooser("Tour", tours.map(({ id, title }) => new Option(title, id, false, id === tour.id)), (id) => send({ tour: id })),
      present,
      ...["html", "json"].map((ending) => Object.assign(create("a", "tool"), { href: `/tours/${tour.id}.${ending}`, download: "", ariaLabel: `↓ ${ending.toUpperCase()}` })),
      toolButton("New tour", () => change("new")),
      remove,
    );
    const list = create("ol");
    for (const [scene, { title, caption }] of tour.scenes.entries()) {
      const moves = [["Move up", scene - 1], ["Move down", scene + 1]].map(([label, to]) => Object.assign(toolButton(label, () => change("move", { scene, to })), { disabled: !tour.scenes[to] }));
      list.appendChild(create("li")).append(
        box("input", "Scene title", title, "title", scene),
        box("textarea", "Caption", caption, "text", scene),
        ...moves,
        toolButton("Remove", () => change("remove", { scene })),
      );
    }
    const offered = [new Option("Add a stock scene…", ""), ...stock.map((title, scene) => new Option(title, scene))];
    card.append(
      box("input", "Tour title", tour.title, "title"),
      tour.scenes.length ? list : create("p", "", INTRODUCTION),
      chooser("Add a stock scene", offered, (scene) => change("add", { scene: Number(scene) })),
      box("textarea", "Conclusion", tour.conclusion, "text"),
    );
  }
  return () => {};
}

function chooser(ariaLabel, options, onChoice) {
  const node = Object.assign(create("select"), { ariaLabel });
  node.append(...options);
  node.addEventListener("change", () => onChoice(node.value));
  return node;
}
