// Keeps a double click or a reload from posting a form twice. The server checks for that too.
"use strict";

(() => {
  // If the page is still here by then, the user may have stopped the request and want to retry.
  const HOLD_MS = 10_000;
  const sending = new Map();

  function release(form) {
    clearTimeout(sending.get(form));
    sending.delete(form);
    form.ariaBusy = null;
  }

  document.addEventListener("submit", (event) => {
    const form = event.target;
    // HTMX has taken over any submit that is prevented by now.
    if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
    if (sending.has(form)) return event.preventDefault();
    sending.set(form, setTimeout(release, HOLD_MS, form));
    form.ariaBusy = "true";
  });
  // A form can replace the session. A poll with the old one would then sign the user out.
  document.addEventListener("htmx:beforeRequest", (event) => {
    if (sending.size && event.detail.requestConfig.verb === "get") event.preventDefault();
  });
  window.addEventListener("pagehide", () => [...sending.keys()].forEach(release));

  // After this, reloading a page that answered a POST makes a GET.
  history.replaceState(history.state, "");
})();
