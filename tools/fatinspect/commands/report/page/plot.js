// Step plots, for the occupancy curves and for register pressure.
"use strict";

const PLOT_MARGIN = { left: 38, right: 18, top: 8, bottom: 20 };

// Round numbers from 0 to `most`: multiples of a power of two.
function ticksUpTo(most, wanted) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(most / wanted)));
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
}

function plotAxes(plot, x, y, width) {
  const xTicks = ticksUpTo(plot.steps.at(-1)[0], Math.max(2, width / 80));
  return [
    ...plot.yTicks.flatMap((tick) => [
      svgElement("line", {
        class: "grid",
        x1: x(0),
        x2: width - PLOT_MARGIN.right,
        y1: y(tick),
        y2: y(tick),
      }),
      svgElement("text", { x: x(0) - 5, y: y(tick) + 4, "text-anchor": "end" }, plot.spellY(tick)),
    ]),
    ...xTicks.map((tick) =>
      svgElement("text", { x: x(tick), y: y(0) + 15, "text-anchor": "middle" }, plot.spellX(tick)),
    ),
  ];
}

// Draws into a figure that is on the page already, since it needs the figure's width.
//   steps     [x, y] pairs: y holds from the x before up to this one
//   here      the [x, y] to mark with a dot
//   marks     x values to mark on the axis; optional
//   limit     a y to mark with a dashed line; optional
//   describe  (x, y) => the words for what the pointer is over
//   pick      x => what a click does; optional
function drawPlot(figureElement, plot) {
  const width = figureElement.clientWidth;
  const { left, right, top, bottom } = PLOT_MARGIN;
  const xMost = plot.steps.at(-1)[0];
  const x = (value) => left + (Math.min(value, xMost) / xMost) * (width - left - right);
  const y = (value) => top + (1 - value / plot.yMost) * (plot.height - top - bottom);
  const curve =
    `M${x(0)},${y(plot.steps[0][1])}` +
    plot.steps.map(([end, value]) => `V${y(value)}H${x(end)}`).join("");

  const readout = element("output");
  const pointedAt = (event) => {
    const offset = event.clientX - event.currentTarget.getBoundingClientRect().left;
    return Math.min(
      xMost,
      Math.max(1, Math.ceil(((offset - left) / (width - left - right)) * xMost)),
    );
  };
  const svg = svgElement(
    "svg",
    {
      height: plot.height,
      role: "img",
      "aria-label": plot.title,
      style: plot.pick ? "cursor: pointer" : null,
      pointermove: (event) => {
        const at = pointedAt(event);
        readout.value = plot.describe(at, plot.steps.find(([end]) => at <= end)[1]);
      },
      pointerleave: () => (readout.value = ""),
      click: (event) => plot.pick?.(pointedAt(event)),
    },
    plotAxes(plot, x, y, width),
    svgElement("path", { class: "area", d: `${curve}V${y(0)}H${x(0)}Z` }),
    svgElement("path", { class: "curve", d: curve }),
    (plot.marks ?? []).map((at) =>
      svgElement("line", { class: "mark", x1: x(at), x2: x(at), y1: y(0), y2: y(0) - 8 }),
    ),
    plot.limit
      ? svgElement("line", {
          class: "limit",
          x1: x(0),
          x2: x(xMost),
          y1: y(plot.limit),
          y2: y(plot.limit),
        })
      : null,
    svgElement("circle", { class: "here", cx: x(plot.here[0]), cy: y(plot.here[1]), r: 5 }),
  );
  figureElement.replaceChildren(
    element("figcaption", {}, element("span", {}, plot.title), readout),
    svg,
  );
}
