// Conveniences only: every form works without this file.
"use strict";

const STALE_SECONDS = 10;

// Countdowns and ages count from when the figures arrived, so a wrong clock does no harm.
const loadedAt = Date.now();
let quotedAt = Date.now();

function showTimes() {
  for (const countdown of document.querySelectorAll("[data-seconds-left]")) {
    const left = Math.ceil(countdown.dataset.secondsLeft - (Date.now() - loadedAt) / 1000);
    countdown.querySelector("progress").value = Math.max(left, 0);
    countdown.querySelector("span").textContent =
      left > 60 ? `${Math.ceil(left / 60)} minutes left`
      : left > 0 ? `${left} s left to confirm`
      : "This review has lapsed. Go back for a new one.";
    countdown.classList.toggle("lapsed", left <= 0);
    countdown.closest("form").querySelector("[data-until-lapsed]").disabled = left <= 0;
  }
  const age = Math.floor((Date.now() - quotedAt) / 1000);
  for (const label of document.querySelectorAll("[data-age]")) {
    if (age >= STALE_SECONDS) {
      label.textContent = `${age} s old`;
      label.classList.add("stale");
    }
  }
}

function showQuote({ detail: quote }) {
  const panel = document.getElementById("market");
  const label = panel?.querySelector("[data-age]");
  if (!label || panel.dataset.market !== quote.market) return;
  for (const side of ["bid", "ask"]) document.getElementById(side).textContent = quote[side];
  label.textContent = `as of ${quote.at}`;
  label.classList.remove("stale");
  quotedAt = Date.now();
}

const PLAN_TYPES = ["twap", "iceberg", "protect"];

function fitTicket(event) {
  const ticket = document.querySelector(".ticket");
  if (!ticket) return;
  const { side, order_type: type } = ticket.elements;
  // Only a holding is protected, and that is by selling it.
  if (type.value === "protect" && side.value === "buy") {
    if (event?.target.name === "side") ticket.querySelector("[name=order_type]").checked = true;
    else side.value = "sell";
  }
  const offered = document.getElementById("market").dataset.types?.split(" ").concat(PLAN_TYPES);
  for (const radio of ticket.querySelectorAll("[name=order_type]")) {
    // The chosen one stays, so that the review can say why this market does not take it.
    radio.closest("label").hidden = Boolean(offered) && !offered.includes(radio.value) && !radio.checked;
  }
  for (const field of ticket.querySelectorAll("[data-for-types]")) {
    field.hidden = !field.dataset.forTypes.split(" ").includes(type.value);
  }
  document.getElementById("exits").hidden ||= side.value === "sell" && type.value !== "protect";
  for (const input of ticket.querySelectorAll("[data-for-types] :is(input, select)")) {
    input.disabled = Boolean(input.closest("[hidden]"));
  }
  const assets = ticket.elements.symbol.value.split("/");
  for (const unit of ticket.querySelectorAll("[data-unit]")) {
    unit.textContent = assets[unit.dataset.unit] ?? "";
  }
}

function followShortcut(event) {
  const shortcuts = document.getElementById("shortcuts");
  if (!shortcuts || shortcuts.open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key !== "Escape" && event.target.matches("input, select, textarea")) return;
  if (event.key === "?") shortcuts.showModal();
  document.querySelector(`a[data-key="${CSS.escape(event.key)}"]`)?.click();
}

// Why each part of the page last failed to update. One part's success says nothing of another.
const failures = new Map();

function whyFailed(status) {
  if (status === 403 || status === 404) return "you no longer have access to what this page shows.";
  if (status === 0 || status >= 502) return "Sibyl cannot be reached, so this page may be out of date.";
  return "Sibyl answered with an error, so this page may be out of date.";
}

function noteOutcome(event, why) {
  for (const part of failures.keys()) {
    // A button's request is not repeated, so its failure lasts only until the next reply.
    if (part === event.target || !part.isConnected || !part.hasAttribute("hx-get")) failures.delete(part);
  }
  if (why) failures.set(event.target, why);
  const band = document.getElementById("offline");
  const [first] = failures.values();
  const text = first ? `Not updating: ${first}` : "";
  if (band.textContent !== text) band.textContent = text;
  band.hidden = !first;
}

document.addEventListener("keydown", followShortcut);
document.addEventListener("sibyl:quote", showQuote);
document.addEventListener("change", fitTicket);
document.addEventListener("htmx:afterSettle", fitTicket);
window.addEventListener("pageshow", fitTicket);
document.addEventListener("htmx:afterRequest", (event) => {
  if (event.detail.successful && event.detail.elt.id === "market") quotedAt = Date.now();
  if (event.detail.successful) noteOutcome(event, null);
});
for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, (event) => noteOutcome(event, whyFailed(event.detail.xhr.status)));
}
// A hidden tab need not spend the venue's allowance on quotes and balances.
document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden && event.detail.requestConfig.verb === "get") event.preventDefault();
});
fitTicket();
showTimes();
setInterval(showTimes, 250);
