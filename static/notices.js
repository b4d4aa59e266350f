// Shows each fill once. The id of the last one heard of is kept across pages and tabs.
"use strict";

(() => {
  const SHOW_MS = 15_000;
  // After this long with no page open, what filled meanwhile is history, not news.
  const AWAY_MS = 5 * 60_000;
  // A page that is being left leaves the news to the next one.
  const LEAVING_MS = 30_000;

  const region = document.getElementById("fill-notices");
  const poll = document.getElementById("poll");
  if (!region || !poll) return;
  const key = `sibyl-fills-${region.dataset.user}`;
  let heard = Number(region.dataset.latest);
  let leftAt = 0;

  // A browser may refuse storage. Each page then tells of the fills since it loaded.
  function stored() {
    try {
      return JSON.parse(localStorage.getItem(key));
    } catch {
      return null;
    }
  }

  function remember(id) {
    heard = id;
    try {
      localStorage.setItem(key, JSON.stringify({ id, at: Date.now() }));
    } catch {}
  }

  function show({ text, url }) {
    const notice = document.createElement("p");
    const link = Object.assign(document.createElement("a"), { href: url, textContent: text });
    const close = Object.assign(document.createElement("button"), { textContent: "×", ariaLabel: "Dismiss" });
    close.addEventListener("click", () => notice.remove());
    notice.append(link, close);
    region.append(notice);
    const timer = setInterval(() => {
      if (document.hidden || notice.matches(":hover, :focus-within")) return;
      notice.remove();
      clearInterval(timer);
    }, SHOW_MS);
  }

  const before = stored();
  remember(before && Date.now() - before.at < AWAY_MS ? Math.min(before.id, heard) : heard);

  poll.addEventListener("htmx:configRequest", (event) => {
    if (document.hidden) event.preventDefault();
    event.detail.parameters.after = stored()?.id ?? heard;
  });
  poll.addEventListener("fills", ({ detail }) => {
    const isTold = detail.after !== (stored()?.id ?? heard);
    if (isTold || document.hidden || Date.now() - leftAt < LEAVING_MS) return;
    detail.notices.forEach(show);
    remember(detail.latest);
  });
  window.addEventListener("beforeunload", () => (leftAt = Date.now()));
  window.addEventListener("pageshow", () => (leftAt = 0));
})();
