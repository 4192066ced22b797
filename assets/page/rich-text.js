// Typesets the maths of a rendered answer, and adds its code's tools.

import { copyText, create } from "./dom.js";

let katexLoaded;

/** An exported file has KaTeX inside it; the page fetches it when a formula first appears. */
function loadKatex() {
  return (katexLoaded ??= new Promise((resolve) => {
    if (window.katex) return resolve();
    const script = document.head.appendChild(create("script"));
    script.src = new URL("../vendor/katex/katex.min.js", import.meta.url);
    script.onload = resolve;
  }));
}

export function enrich(body) {
  for (const figure of body.querySelectorAll("figure.code")) {
    const { source, ending } = figure.dataset;
    const copy = Object.assign(create("button", "tool"), { ariaLabel: "Copy code" });
    figure.querySelector("figcaption").appendChild(copy).dataset.do = "copy";
    const save = create("button", "", `Code, as answer.${ending}`);
    Object.assign(save.dataset, { do: "save", ending, text: `${source}\n` });
    body.closest(".answer")?.querySelector(".menu [data-do=save]")?.after(save);
  }
  const ready = body.querySelector("[data-tex]") ? loadKatex() : Promise.resolve();
  ready.then(() => body.querySelectorAll(".math").forEach(typeset));
}

function typeset(node) {
  const source = node.textContent;
  let problem = "it is never closed";
  if (node.dataset.tex !== undefined) {
    try {
      const displayMode = node.classList.contains("display");
      window.katex.render(node.dataset.tex, node, { displayMode, strict: "ignore", maxSize: 20 });
      problem = null;
    } catch (error) {
      problem = error.rawMessage ?? error.message;
      node.textContent = source;
    }
  }
  node.classList.toggle("broken", problem !== null);
  node.title = `${problem ? `Broken LaTeX: ${problem}. ` : ""}Click to copy the source.`;
  node.tabIndex = 0;
  const copy = async () => {
    node.classList.toggle("copied", await copyText(source));
    setTimeout(() => node.classList.remove("copied"), 1500);
  };
  node.addEventListener("click", copy);
  node.addEventListener("keydown", ({ key }) => key === "Enter" && copy());
}
