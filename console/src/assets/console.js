// Every page works without this script. It keeps what is changing up to date, and adds a few conveniences.

// An element with `data-live` is replaced by the element of the same id from that address, until none is left.
async function keepCurrent() {
  for (let pause = 100; ; pause = Math.min(pause * 1.5, 1500)) {
    const part = document.querySelector("[data-live]");
    if (!part) return;
    await new Promise((resume) => setTimeout(resume, pause));
    const headers = { accept: "text/html", "offcut-poll": "1" };
    const response = await fetch(part.dataset.live, { headers }).catch(() => null);
    const text = response?.status < 500 ? await response.text().catch(() => null) : null;
    document.getElementById("unreachable").hidden = text !== null;
    if (text === null) continue;
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(part.id);
    if (!fresh) return location.replace(part.dataset.live);
    for (const own of [part, fresh]) own.querySelector("noscript")?.remove();
    if (fresh.isEqualNode(part)) continue;
    const focused = part.contains(document.activeElement) ? document.activeElement.textContent : null;
    part.replaceWith(fresh);
    [...fresh.querySelectorAll("a, button")].find((control) => control.textContent === focused)?.focus();
    if (fresh.dataset.live) continue;
    document.getElementById("announcement").textContent = "The page is up to date.";
    if (location.hash) fresh.querySelector(`#${CSS.escape(location.hash.slice(1))}`)?.scrollIntoView();
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-choose-all]")) {
    target.form.querySelectorAll("tbody input[type=checkbox]").forEach((box) => (box.checked = target.checked));
  }
  // A preview is of the rules as they were sent, so it must not be saved beside rules that have changed since.
  if (target.closest("[data-previewed]")) document.body.classList.add("edited");
});

// A second click on a button that acts would only be told that the first had acted.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
  setTimeout(() => (event.target.ariaBusy = null), 5000);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[role=search] input");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
});

keepCurrent();
