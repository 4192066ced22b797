// The quality presets, as marks along the Steps slider.

import { create } from "./dom.js";

export function mount(root) {
  root.className = "presets";
  function setSteps(steps) {
    const box = root.closest(".dials").querySelector("input[type=number]");
    box.value = steps;
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }
  return ({ levels, most, steps }) => {
    for (const [index, own] of levels.entries()) {
      const mark = root.children[index] ?? root.appendChild(create("button", "", String(index + 1)));
      mark.onclick = () => setSteps(own);
      mark.title = mark.ariaLabel = `Quality ${index + 1}: ${own} step${own === 1 ? "" : "s"}`;
      mark.ariaPressed = index === levels.lastIndexOf(steps);
      mark.style.cssText = `--share: ${(own - 1) / (most - 1)}; --index: ${index}`;
    }
  };
}
