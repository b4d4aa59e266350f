// Draws each [data-chart]. Amounts arrive as strings, and become floats only to be drawn.
"use strict";

(() => {
  const FONT = "11px Inter, system-ui, sans-serif";
  const LABEL_HEIGHT = 16;
  // An order further than this from the prices is marked at the edge, so as not to flatten them.
  const NEAR = 0.05;
  const drawn = new Map();

  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const clock = (seconds) => new Date(seconds * 1000).toISOString().slice(11, 16);
  const day = (seconds) => new Date(seconds * 1000).toLocaleDateString("en", { day: "numeric", month: "short", timeZone: "UTC" });
  const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 12 });
  const sizeOf = (element) => ({ width: element.clientWidth, height: element.clientHeight });

  function range({ lines, isTotal }, low, high) {
    const levels = lines.map((line) => Number(line.at));
    if (isTotal) return [0, Math.max(high, ...levels) * 1.12 || 1];
    const near = levels.filter((at) => at > low * (1 - NEAR) && at < high * (1 + NEAR));
    [low, high] = [Math.min(low, ...near), Math.max(high, ...near)];
    const margin = (high - low) * 0.14 || high * 0.01;
    return [low - margin, high + margin];
  }

  function drawLines(plot, lines) {
    const { ctx, bbox } = plot;
    const [left, top, width, height] = [bbox.left, bbox.top, bbox.width, bbox.height].map((px) => px / uPlot.pxRatio);
    const { min, max } = plot.scales.y;
    ctx.save();
    ctx.scale(uPlot.pxRatio, uPlot.pxRatio);
    Object.assign(ctx, { font: `600 ${FONT}`, textAlign: "left", textBaseline: "middle", lineWidth: 1 });
    ctx.setLineDash([5, 4]);
    const labels = lines.map(({ at, label, tone }) => {
      const level = Math.min(Math.max(Number(at), min), max);
      const y = Math.round(top + plot.valToPos(level, "y")) + 0.5;
      if (level !== Number(at)) return { y, tone, text: `${level === max ? "↑" : "↓"} ${label}` };
      ctx.strokeStyle = colour(tone);
      ctx.beginPath();
      ctx.moveTo(left, y);
      ctx.lineTo(left + width, y);
      ctx.stroke();
      return { y, tone, text: label };
    });
    // Labels that would cover each other go side by side, as long as there is room.
    let rowY = -Infinity;
    let x = 0;
    for (const { y, tone, text } of labels.sort((a, b) => a.y - b.y)) {
      const middle = Math.min(Math.max(y, top + LABEL_HEIGHT / 2), top + height - LABEL_HEIGHT / 2);
      const boxWidth = ctx.measureText(text).width + 10;
      if (middle - rowY >= LABEL_HEIGHT) x = 4;
      else if (x + boxWidth > width) continue;
      ctx.fillStyle = colour(`${tone}-soft`);
      ctx.fillRect(left + x, middle - LABEL_HEIGHT / 2, boxWidth, LABEL_HEIGHT);
      ctx.fillStyle = colour(tone);
      ctx.fillText(text, left + x + 5, middle + 0.5);
      x += boxWidth + 4;
      rowY = middle;
    }
    ctx.restore();
  }

  function newPlot(element, chart) {
    const readout = Object.assign(document.createElement("span"), { className: "readout" });
    const axis = { font: FONT, stroke: () => colour("muted"), ticks: { show: false }, grid: { stroke: () => colour("rule"), width: 1 } };
    const line = { stroke: () => colour("accent"), width: 1.5, points: { show: false } };
    const total = { paths: uPlot.paths.stepped({ align: 1 }), fill: () => colour("accent-soft") };
    const [when, steps] = chart.spec.isDaily ? [day, { incrs: [1, 2, 7, 14, 30].map((days) => days * 86400) }] : [clock, {}];
    const showPoint = ({ cursor: { idx } }) => {
      const point = chart.spec.points[idx];
      readout.textContent = point ? `${when(point[0])} · ${figure(Number(point[1]))} ${chart.spec.unit}` : "";
    };
    const options = {
      ...sizeOf(element),
      padding: [6, 16, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false } },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      scales: {
        x: { range: (_, first, last) => chart.spec.span ?? [first, last] },
        y: { range: (_, low, high) => range(chart.spec, low, high) },
      },
      axes: [
        { ...axis, ...steps, size: 26, space: 64, values: (_, ticks) => ticks.map(when) },
        { ...axis, values: (_, ticks) => ticks.map(figure), size: (_, labels) => 14 + 7 * Math.max(3, ...(labels ?? []).map((label) => label.length)) },
      ],
      series: [{}, chart.spec.isTotal ? { ...line, ...total } : line],
      hooks: { draw: [(plot) => drawLines(plot, chart.spec.lines)], setCursor: [showPoint] },
    };
    const plot = new uPlot(options, columnsOf(chart.spec), element);
    plot.over.append(readout);
    return plot;
  }

  function columnsOf({ points }) {
    return [points.map(([at]) => at), points.map(([, value]) => Number(value))];
  }

  const resizes = new ResizeObserver((entries) => {
    for (const { target } of entries) drawn.get(target)?.plot.setSize(sizeOf(target));
  });

  function drawAll() {
    for (const [element, { plot }] of drawn) {
      if (element.isConnected) continue;
      plot.destroy();
      resizes.unobserve(element);
      drawn.delete(element);
    }
    for (const element of document.querySelectorAll("[data-chart]")) {
      const chart = drawn.get(element) ?? {};
      if (chart.source === element.dataset.chart) continue;
      chart.source = element.dataset.chart;
      chart.spec = JSON.parse(chart.source);
      if (chart.plot) {
        chart.plot.setData(columnsOf(chart.spec));
      } else {
        chart.plot = newPlot(element, chart);
        drawn.set(element, chart);
        resizes.observe(element);
      }
    }
  }

  // An update brings a chart new figures but keeps its canvas, and leaves open what was opened.
  Idiomorph.defaults.callbacks.beforeNodeMorphed = (old, fresh) => {
    if (!drawn.has(old) || !fresh.dataset?.chart) return true;
    old.dataset.chart = fresh.dataset.chart;
    old.ariaLabel = fresh.ariaLabel;
    return false;
  };
  Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name) => name !== "open";

  document.addEventListener("htmx:afterSettle", drawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    for (const { plot } of drawn.values()) plot.redraw();
  });
  drawAll();
})();
