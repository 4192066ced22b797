import { copyButton, create } from "./dom.js";

export function mount(root) {
  function receive({ html, source, remark }) {
    root.toggleAttribute("data-empty", html === undefined);
    root.replaceChildren();
    if (html === undefined) return;
    const card = root.appendChild(create("article", "answer"));
    const body = create("div", "markdown");
    body.innerHTML = html; // the server has escaped all of the model's text
    card.append(copyButton(source), body);
    if (remark) card.append(create("p", "remark", remark));
  }
  receive({});
  return receive;
}
