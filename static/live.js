// Refreshes each part of the page when an event arrives, and on a timer while none can.
//
// A browser opens only six connections to a server, so its tabs share one stream: the tab that holds
// a lock reads it, and passes each message on to the others.
//
// A part has `data-every`, its timer in seconds. With `data-follows-events`, events replace that timer.
// One that would ask a venue at each refresh has `data-ignores-events`, to spare the rate limit.
"use strict";

(() => {
  // Under a stream, this still catches what no event tells of, such as the time of the last check.
  const SLOW_MS = 15_000;
  // The least time between two refreshes. While events keep coming it doubles, up to the part's timer.
  const GAP_MS = 250;
  // The server sends something every 15 s.
  const SILENT_MS = 40_000;
  const RETRY_MS = 5_000;
  // A tab repeats which market it shows this often, and is forgotten after three times as long.
  const REMIND_MS = 10_000;
  // An event this recent may have come between a page's rendering and this script.
  const RECENT_MS = 3_000;

  const { url, user } = document.currentScript.dataset;
  const name = `sibyl-live-${user}`;
  const channel = navigator.locks && new BroadcastChannel(name);
  const tab = Math.random();
  const parts = new WeakMap();
  let heardAt = -Infinity;
  let told = { market: undefined, at: -Infinity };
  let lead = null;

  function stateOf(part) {
    if (!parts.has(part)) parts.set(part, { at: performance.now(), gap: 0, isChanged: false, isLoading: false });
    return parts.get(part);
  }

  function refresh() {
    if (document.hidden) return;
    const now = performance.now();
    const isLive = now - heardAt < SILENT_MS;
    for (const part of document.querySelectorAll("[data-every]")) {
      const state = stateOf(part);
      const every = isLive && "followsEvents" in part.dataset ? SLOW_MS : part.dataset.every * 1000;
      const waited = now - state.at;
      if (state.isLoading || waited < (state.isChanged ? state.gap : every)) continue;
      const gap = waited < 2 * state.gap ? Math.min(2 * state.gap, part.dataset.every * 1000) : GAP_MS;
      Object.assign(state, { at: now, isChanged: false, gap });
      part.dispatchEvent(new Event("refresh"));
    }
  }

  function markChanged() {
    for (const part of document.querySelectorAll("[data-every]:not([data-ignores-events])")) stateOf(part).isChanged = true;
    refresh();
  }

  function receive(message) {
    if (message.type === "tab") return lead?.meet(message);
    if (message.type === "leading") return tell(true);
    heardAt = message.type === "lost" ? -Infinity : performance.now();
    document.documentElement.toggleAttribute("data-live", message.type !== "lost");
    if (message.type === "change" && (message.tab ?? tab) === tab) markChanged();
    if (message.type === "quote") document.dispatchEvent(new CustomEvent("sibyl:quote", { detail: message.quote }));
  }

  function share(message) {
    channel.postMessage(message);
    receive(message);
  }

  function tell(again) {
    const market = document.hidden ? undefined : document.getElementById("market")?.dataset.market;
    if (!again && market === told.market && performance.now() - told.at < REMIND_MS) return;
    const isNew = told.at === -Infinity;
    told = { market, at: performance.now() };
    share({ type: "tab", tab, market, isNew });
  }

  function takeTheLead() {
    const tabs = new Map();
    let source, address, timer;
    let changedAt = -Infinity;

    function connect(always) {
      const shown = [...tabs.values()].filter(({ market, at }) => market && performance.now() - at < 3 * REMIND_MS);
      const markets = [...new Set(shown.map(({ market }) => market))].sort();
      const wanted = `${url}?${new URLSearchParams(markets.map((market) => ["market", market]))}`;
      if (wanted === address && !always) return;
      source?.close();
      source = new EventSource((address = wanted));
      connectAfter(SILENT_MS);
      for (const type of ["open", "alive", "change", "quote"]) {
        source.addEventListener(type, ({ data }) => {
          connectAfter(SILENT_MS);
          if (type === "change") changedAt = performance.now();
          share({ type, quote: data && JSON.parse(data) });
        });
      }
      source.addEventListener("error", () => {
        share({ type: "lost" });
        // After an error status, the browser does not try again by itself.
        if (source.readyState === EventSource.CLOSED) connectAfter(RETRY_MS);
      });
    }

    function connectAfter(milliseconds) {
      clearTimeout(timer);
      timer = setTimeout(() => connect(true), milliseconds);
    }

    lead = {
      meet({ tab, market, isNew }) {
        tabs.set(tab, { market, at: performance.now() });
        connect(false);
        if (!isNew || source.readyState !== EventSource.OPEN) return;
        share(performance.now() - changedAt < RECENT_MS ? { type: "change", tab } : { type: "alive" });
      },
    };
    share({ type: "leading" });
    // The lock is held until the page is left.
    return new Promise(() => {});
  }

  document.addEventListener("htmx:beforeSend", ({ detail }) => {
    if (!detail.elt.matches("[data-every]")) return;
    const state = stateOf(detail.elt);
    state.isLoading = true;
    detail.xhr.addEventListener("loadend", () => (state.isLoading = false));
  });
  document.addEventListener("visibilitychange", refresh);
  refresh();
  setInterval(() => {
    refresh();
    if (channel) tell(false);
  }, 100);
  if (channel) {
    channel.addEventListener("message", ({ data }) => receive(data));
    window.addEventListener("pagehide", () => share({ type: "tab", tab }));
    navigator.locks.request(name, takeTheLead);
    tell(true);
  }
})();
