// Reviews open in the trading screen's panel, in place of the ticket, and end in an outcome above it.
"use strict";

(() => {
  const panel = document.getElementById("panel");
  const outcome = document.getElementById("outcome");
  const isOurs = (event) => event.detail.requestConfig?.elt.getAttribute("hx-target") === "#panel";
  let opener = { isTicket: false, id: "" };

  function close() {
    panel.replaceChildren();
    document.getElementById(opener.id)?.focus({ preventScroll: !opener.isTicket });
  }

  function showFailure(form) {
    const notice = Object.assign(document.createElement("p"), { className: "notice error", role: "alert" });
    const confirms = form.querySelector("[name=confirmation]");
    notice.textContent = confirms
      ? "Sibyl gave no answer, so this may or may not have been carried out. Do not enter it anew. Confirming the same review again is safe."
      : "Sibyl gave no answer. Nothing was sent to the venue.";
    notice.dataset.failure = "";
    if (confirms) notice.append(" ", Object.assign(document.createElement("a"), { href: form.dataset.outcome, textContent: "See its page" }));
    if (confirms && opener.isTicket) document.dispatchEvent(new Event("sibyl:taken"));
    document.querySelector("[data-failure]")?.remove();
    // It stays in the outcome once the trader backs out of the review.
    outcome.replaceChildren(notice);
    // A lapsed review sends nothing either, and confirming it is the way to learn the outcome.
    if (confirms) form.querySelector("[data-seconds-left]")?.remove();
    if (confirms) form.querySelector("[data-until-lapsed]").disabled = false;
  }

  document.addEventListener("htmx:beforeSend", (event) => {
    if (!isOurs(event)) return;
    const source = event.detail.requestConfig.elt;
    if (!panel.contains(source)) opener = { isTicket: source.id === "ticket", id: document.activeElement.id || "quantity" };
    if (opener.isTicket && source.dataset.outcome) document.dispatchEvent(new Event("sibyl:confirming"));
    source.ariaBusy = "true";
    event.detail.xhr.addEventListener("loadend", () => (source.ariaBusy = null));
  });
  document.addEventListener("htmx:beforeSwap", (event) => {
    if (!isOurs(event)) return;
    // A refusal is shown like any other answer. A page that is not for the panel never is.
    const isAnswer = /^\s*<(div[^>]* data-panel|form[^>]* id="ticket")/.test(event.detail.serverResponse);
    Object.assign(event.detail, { shouldSwap: isAnswer, isError: false });
    if (!isAnswer) showFailure(event.detail.requestConfig.elt);
  });
  for (const failure of ["htmx:sendError", "htmx:timeout"]) {
    document.addEventListener(failure, (event) => isOurs(event) && showFailure(event.detail.requestConfig.elt));
  }
  document.addEventListener("htmx:afterSwap", (event) => {
    if (event.target === outcome) {
      if (opener.isTicket && outcome.querySelector("[data-taken]")) document.dispatchEvent(new Event("sibyl:taken"));
      close();
      // Out of the fields, the shortcuts work at once.
      if (opener.isTicket && outcome.querySelector("[data-taken]")) document.activeElement.blur();
      outcome.scrollIntoView({ block: "nearest" });
    } else if (event.target === panel) {
      if (!document.querySelector("[data-failure] a")) document.querySelector("[data-failure]")?.remove();
      const field = panel.querySelector("[autofocus]");
      (field ?? panel).focus();
      if (field?.inputMode) field.select();
    }
  });
  panel.addEventListener("click", (event) => {
    const back = event.target.closest("a[data-key=Escape]:not([hx-get])");
    if (!back) return;
    event.preventDefault();
    // Its answer must not come after the trader has backed out.
    if (!panel.querySelector("[aria-busy]")) close();
  });
})();
