// The ticket: it shows only the fields of the chosen type, and keeps what was typed.
"use strict";

(() => {
  const PLAN_TYPES = ["twap", "iceberg", "protect"];
  const SIZES = ["quantity", "quote_amount", "percent"];
  const ticket = () => document.getElementById("ticket");

  function showFields(event) {
    const form = ticket();
    const { side, order_type: type } = form.elements;
    // Only a holding is protected, and that is by selling it.
    if (type.value === "protect" && side.value === "buy") {
      if (event?.target.name === "side") type[0].checked = true;
      else side.value = "sell";
    }
    const offered = form.dataset.types?.split(" ").concat(PLAN_TYPES);
    for (const radio of type) {
      // The chosen one stays, so that the review can say why this market does not take it.
      radio.closest("label").hidden = Boolean(offered) && !offered.includes(radio.value) && !radio.checked;
    }
    for (const field of form.querySelectorAll("[data-for-types]")) {
      field.hidden = !field.dataset.forTypes.split(" ").includes(type.value);
    }
    document.getElementById("exits").hidden ||= side.value === "sell" && type.value !== "protect";
    for (const input of form.querySelectorAll("[data-for-types] :is(input, select)")) {
      input.disabled = Boolean(input.closest("[hidden]"));
    }
  }

  function clear(names) {
    for (const input of ticket().elements) {
      if (!names.includes(input.name)) continue;
      if (input.type === "radio") input.checked = false;
      else input.value = "";
    }
  }

  // The address holds the ticket, so Back, a reload and another account all come up with it.
  function remember({ inTheAddress = true, without = [] } = {}) {
    const typed = [...new FormData(ticket()), ...new FormData(document.getElementById("intervals"))];
    const terms = typed.filter(([name, value]) => value && !["csrfmiddlewaretoken", ...without].includes(name));
    const addressFor = (url) => `/?${new URLSearchParams([["account", new URL(url).searchParams.get("account")], ...terms])}`;
    for (const link of document.querySelectorAll("[aria-label=Account] a")) link.href = addressFor(link.href);
    const star = document.getElementById("star");
    if (star) star.action = new URL(star.action).pathname + addressFor(star.action).slice(1);
    for (const name of ["side", "order_type"]) {
      const { value } = ticket().elements[name];
      document.getElementById("picker").elements[name].value = value;
      for (const link of document.querySelectorAll(".favourites a")) {
        const url = new URL(link.href);
        url.searchParams.set(name, value);
        link.href = url;
      }
    }
    if (inTheAddress) history.replaceState(history.state, "", addressFor(ticket().action));
  }

  function update(event) {
    if (event?.target.form === ticket() && SIZES.includes(event.target.name)) clear(SIZES.filter((name) => name !== event.target.name));
    showFields(event);
    remember();
  }

  function focusFirstField() {
    const fields = [...ticket().querySelectorAll("input[inputmode]:enabled")];
    const hasSize = SIZES.some((name) => ticket().elements[name].value);
    const field = fields.find((each) => !each.value && !(hasSize && SIZES.includes(each.name))) ?? fields[0];
    field.focus();
    field.select();
  }

  function usePrice(price) {
    const changing = document.querySelector("#panel :is([name=limit_price], [name=trigger_price])");
    if (changing?.form.dataset.symbol === ticket().elements.symbol.value) return Object.assign(changing, { value: price }).focus();
    // A review that is open shows the order as it was reviewed.
    if (document.querySelector("#panel > *")) return;
    const { order_type: type, limit_price: limit, trigger_price: trigger, stop_loss: stop } = ticket().elements;
    if (type.value === "market") type.value = "limit";
    showFields();
    [limit, trigger, stop].find((field) => field && !field.disabled).value = price;
    remember();
    focusFirstField();
  }

  document.addEventListener("input", (event) => event.target.closest("#ticket, #intervals") && update(event));
  document.addEventListener("htmx:afterSwap", (event) => event.target.id === "ticket" && update());
  document.addEventListener("sibyl:price", (event) => usePrice(event.detail));
  document.addEventListener("sibyl:key", ({ detail: event }) => {
    const side = { b: "buy", s: "sell" }[event.key];
    if (!side || document.querySelector("#panel > *")) return;
    event.preventDefault();
    ticket().querySelector(`[name=side][value=${side}]`).click();
    focusFirstField();
  });
  // A reload while the order is on its way must not come up ready to repeat it.
  document.addEventListener("sibyl:confirming", () => remember({ without: SIZES }));
  // The size goes, so that pressing Enter again cannot repeat the order.
  document.addEventListener("sibyl:taken", () => {
    clear(SIZES);
    document.getElementById("draft")?.remove();
    remember();
  });
  // What was under the pointer when it went down, as the book may move before it comes up.
  let pressed;
  document.addEventListener("pointerdown", (event) => (pressed = event.target.dataset?.price));
  document.addEventListener("click", (event) => {
    if (event.target.dataset?.price) usePrice((event.detail && pressed) || event.target.dataset.price);
  });
  window.addEventListener("pageshow", () => showFields());
  showFields();
  remember({ inTheAddress: false });
  if (ticket().elements.order_type.value === "protect" && !ticket().querySelector("[autofocus]")) ticket().elements.stop_loss.focus();
})();
