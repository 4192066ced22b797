// The light or dark switch. The choice is kept in this browser.

const KEY = "mercury-theme";

function applyChoice() {
  const chosen = localStorage.getItem(KEY);
  if (chosen && document.body.classList.contains("dark") !== (chosen === "dark")) document.body.classList.toggle("dark");
}

document.addEventListener("click", ({ target }) => {
  if (!target.closest?.(".theme-switch")) return;
  localStorage.setItem(KEY, document.body.classList.contains("dark") ? "light" : "dark");
  applyChoice();
});
// Gradio sets the class too, from the system's choice, at a time of its own.
new MutationObserver(applyChoice).observe(document.body, { attributeFilter: ["class"] });
applyChoice();
