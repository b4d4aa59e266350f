// Conveniences only: every form works without this file.
"use strict";

const STALE_SECONDS = 10;

// Countdowns and ages count from when the figures arrived, so a wrong clock does no harm.
const shownAt = new WeakMap();
let quotedAt = Date.now();

function showTimes() {
  for (const countdown of document.querySelectorAll("[data-seconds-left]")) {
    if (!shownAt.has(countdown)) shownAt.set(countdown, Date.now());
    const left = Math.ceil(countdown.dataset.secondsLeft - (Date.now() - shownAt.get(countdown)) / 1000);
    countdown.querySelector("progress").value = Math.max(left, 0);
    countdown.querySelector("span").textContent =
      left > 60 ? `${Math.ceil(left / 60)} minutes left`
      : left > 0 ? `${left} s left to confirm`
      : "This review has lapsed. Start a new one.";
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
  label.textContent = `as of ${new Date(quote.at).toLocaleTimeString("en-GB", { timeZone: document.documentElement.dataset.zone })}`;
  label.classList.remove("stale");
  quotedAt = Date.now();
}

function followShortcut(event) {
  const shortcuts = document.getElementById("shortcuts");
  if (!shortcuts || shortcuts.open || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  const isTyping = event.target.matches("input:not([type=radio], [type=checkbox]), select, textarea");
  if (isTyping && event.key !== "Escape") return;
  if (event.key === "?") return shortcuts.showModal();
  const key = CSS.escape(event.key);
  const target = document.querySelector(`[data-key="${key}"]`);
  // These only move the focus, to the next of their kind. Enter then opens a review.
  const steps = [...document.querySelectorAll(`[data-step-key="${key}"]`)];
  if (target?.matches("a")) target.click();
  else if (target) target.focus();
  else if (steps.length) steps[(steps.indexOf(event.target) + 1) % steps.length].focus();
  else if (event.key === "Escape") event.target.blur();
  else return document.dispatchEvent(new CustomEvent("sibyl:key", { detail: event }));
  event.preventDefault();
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
document.addEventListener("htmx:afterRequest", (event) => {
  if (event.detail.successful && event.detail.elt.id === "market") quotedAt = Date.now();
  if (event.detail.successful) noteOutcome(event, null);
});
for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, (event) => {
    // The trading screen's panel tells of its own failures.
    if (event.target.getAttribute("hx-target") !== "#panel") noteOutcome(event, whyFailed(event.detail.xhr.status));
  });
}
// A hidden tab need not spend the venue's allowance on quotes and balances.
document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden && event.detail.elt.matches("[data-every]")) event.preventDefault();
});
// An update leaves open what was opened, and brings a chart new figures but keeps its canvas.
Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name) => name !== "open";
Idiomorph.defaults.callbacks.beforeNodeMorphed = (old, fresh) => {
  if (!old.matches?.("[role=img]:has(canvas)") || old.id !== fresh.id) return true;
  Object.assign(old.dataset, fresh.dataset);
  old.ariaLabel = fresh.ariaLabel;
  return false;
};
showTimes();
setInterval(showTimes, 250);
