// Puts the server's rendering of an answer on the page, typesets its maths and adds its tools.

import { copyButton, copyText, create, toolButton } from "./dom.js";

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

export function richText(html) {
  const body = create("div", "markdown");
  body.innerHTML = html; // the server has escaped all of the model's text
  for (const figure of body.querySelectorAll("figure.code")) addCodeTools(figure);
  const formulas = body.querySelectorAll(".math");
  const ready = body.querySelector("[data-tex]") ? loadKatex() : Promise.resolve();
  ready.then(() => formulas.forEach(typeset));
  return body;
}

function addCodeTools(figure) {
  const { source, ending } = figure.dataset;
  const download = toolButton("Download", () => {
    const link = create("a");
    link.href = URL.createObjectURL(new Blob([`${source}\n`], { type: "application/octet-stream" }));
    link.download = `answer.${ending}`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
  });
  figure.querySelector("figcaption").append(copyButton(source, "Copy code"), download);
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
