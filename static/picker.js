// The arrow keys move through the market picker's matches. Enter in its field takes the first.
"use strict";

(() => {
  const picker = document.getElementById("picker");

  picker.addEventListener("keydown", (event) => {
    const stops = [picker.elements.q, ...picker.querySelectorAll("a")];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) stops.at((stops.indexOf(event.target) + move) % stops.length).focus();
    else if (event.key === "Escape") event.target.blur();
    else return;
    event.preventDefault();
  });
  // Safari gives a clicked link no focus, so the list would close before the click.
  document.getElementById("matches").addEventListener("mousedown", (event) => event.preventDefault());
})();
