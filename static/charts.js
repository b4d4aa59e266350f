// Draws each [data-chart], a value over time. Amounts arrive as strings, and become floats only to be drawn.
"use strict";

(() => {
  const FONT = "11px Inter, system-ui, sans-serif";
  const LABEL_HEIGHT = 16;
  const drawn = new Map();

  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const timeZone = document.documentElement.dataset.zone;
  const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB", { timeStyle: "short", timeZone });
  const day = (seconds) => new Date(seconds * 1000).toLocaleDateString("en", { day: "numeric", month: "short", timeZone });
  const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 12 });
  const sizeOf = (element) => ({ width: element.clientWidth, height: element.clientHeight });

  function range({ lines, isTotal }, low, high) {
    if (isTotal) return [0, Math.max(high, ...lines.map((line) => Number(line.at))) * 1.12 || 1];
    const margin = (high - low) * 0.14 || high * 0.01;
    return [low - margin, high + margin];
  }

  function drawLines(plot, lines) {
    const { ctx, bbox } = plot;
    const [left, top, width, height] = [bbox.left, bbox.top, bbox.width, bbox.height].map((px) => px / uPlot.pxRatio);
    ctx.save();
    ctx.scale(uPlot.pxRatio, uPlot.pxRatio);
    Object.assign(ctx, { font: `600 ${FONT}`, textAlign: "left", textBaseline: "middle", lineWidth: 1 });
    ctx.setLineDash([5, 4]);
    for (const { at, label, tone } of lines) {
      const y = Math.round(top + plot.valToPos(Number(at), "y")) + 0.5;
      ctx.strokeStyle = colour(tone);
      ctx.beginPath();
      ctx.moveTo(left, y);
      ctx.lineTo(left + width, y);
      ctx.stroke();
      const middle = Math.min(Math.max(y, top + LABEL_HEIGHT / 2), top + height - LABEL_HEIGHT / 2);
      ctx.fillStyle = colour(`${tone}-soft`);
      ctx.fillRect(left + 4, middle - LABEL_HEIGHT / 2, ctx.measureText(label).width + 10, LABEL_HEIGHT);
      ctx.fillStyle = colour(tone);
      ctx.fillText(label, left + 9, middle + 0.5);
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
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), timeZone),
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

  document.addEventListener("htmx:afterSettle", drawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    for (const { plot } of drawn.values()) plot.redraw();
  });
  drawAll();
})();
