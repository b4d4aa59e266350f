// Draws the candlestick chart. Prices arrive as strings, and become floats only to be drawn.
"use strict";

(() => {
  const { createChart, createSeriesMarkers, CandlestickSeries, CrosshairMode, LineStyle, TickMarkType } = LightweightCharts;
  // The scale takes in an order this near to the prices. One further away would flatten them.
  const NEAR = 0.05;
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  let drawn = null;

  const placesOf = (step) => step.split(".")[1]?.length ?? 0;

  function timeOf(seconds, isDaily, parts) {
    // A venue's days start at midnight in UTC.
    const timeZone = isDaily ? "UTC" : document.documentElement.dataset.zone;
    return new Date(seconds * 1000).toLocaleString("en-GB", { ...parts, timeZone });
  }

  function style({ chart, series, spec }) {
    const [day, clock] = [{ day: "numeric", month: "short" }, { hour: "2-digit", minute: "2-digit" }];
    const places = placesOf(spec.step);
    const rule = { color: colour("rule") };
    chart.applyOptions({
      layout: { background: { color: colour("card") }, textColor: colour("muted"), fontFamily: colour("sans"), fontSize: 11 },
      grid: { vertLines: rule, horzLines: rule },
      rightPriceScale: { borderColor: rule.color },
      timeScale: {
        borderColor: rule.color,
        timeVisible: !spec.isDaily,
        tickMarkFormatter: (time, type) => timeOf(time, spec.isDaily, type < TickMarkType.Time ? day : clock),
      },
      localization: {
        locale: "en",
        timeFormatter: (time) => timeOf(time, spec.isDaily, spec.isDaily ? day : { ...day, ...clock }),
        priceFormatter: (price) => price.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places }),
      },
    });
    const [upColor, downColor] = [colour("good"), colour("bad")];
    series.applyOptions({
      upColor, downColor, wickUpColor: upColor, wickDownColor: downColor, borderVisible: false,
      priceFormat: { type: "price", precision: places, minMove: Number(spec.step) },
      autoscaleInfoProvider: (usual) => withNearLines(usual(), spec.lines),
    });
  }

  function withNearLines(scale, lines) {
    if (!scale?.priceRange) return scale;
    const { minValue, maxValue } = scale.priceRange;
    const near = lines.map(({ at }) => Number(at)).filter((at) => at > minValue * (1 - NEAR) && at < maxValue * (1 + NEAR));
    return { ...scale, priceRange: { minValue: Math.min(minValue, ...near), maxValue: Math.max(maxValue, ...near) } };
  }

  function newChart(element) {
    const chart = createChart(element, {
      autoSize: true,
      // The logo needs an inline style, which the page's policy forbids. The credit is below the chart.
      layout: { attributionLogo: false },
      crosshair: { mode: CrosshairMode.Normal },
      timeScale: { rightOffset: 8 },
      handleScroll: { vertTouchDrag: false },
    });
    const series = chart.addSeries(CandlestickSeries);
    chart.subscribeClick(({ point }) => {
      const { step } = drawn.spec;
      const price = point && Math.round(series.coordinateToPrice(point.y) / step) * step;
      if (price > 0) document.dispatchEvent(new CustomEvent("sibyl:price", { detail: price.toFixed(placesOf(step)) }));
    });
    return { element, chart, series, markers: createSeriesMarkers(series), lines: [] };
  }

  function draw() {
    const element = document.querySelector("[data-candles]");
    if (drawn && drawn.element !== element) {
      drawn.chart.remove();
      drawn = null;
    }
    if (!element || drawn?.source === element.dataset.candles) return;
    drawn ??= newChart(element);
    const { chart, series, markers, spec: before } = drawn;
    drawn.source = element.dataset.candles;
    const spec = (drawn.spec = JSON.parse(drawn.source));
    style(drawn);
    series.setData(spec.candles.map(([time, open, high, low, close]) => ({ time, open: +open, high: +high, low: +low, close: +close })));
    for (const line of drawn.lines) series.removePriceLine(line);
    drawn.lines = spec.lines.map(({ at, label, tone }) =>
      series.createPriceLine({ price: Number(at), title: label, color: colour(tone), lineWidth: 1, lineStyle: LineStyle.Dashed }));
    markers.setMarkers(spec.fills.map(({ time, side, label }) => ({
      time, text: label, color: colour("accent"),
      ...(side === "buy" ? { position: "belowBar", shape: "arrowUp" } : { position: "aboveBar", shape: "arrowDown" }),
    })));
    if (before?.name !== spec.name) {
      chart.timeScale().resetTimeScale();
      series.priceScale().applyOptions({ autoScale: true });
    }
  }

  document.addEventListener("htmx:afterSettle", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    if (drawn) drawn.source = null;
    draw();
  });
  draw();
})();
