// Charts that stretch to their box, with labels that do not.

import { h } from "./dom.js";

const percent = (value) => `${value.toFixed(2)}%`;
const legend = (series) => h("div.legend", series.map(([style, label]) => h("span", h(`i.${style}`), label)));

/** Each column is {label, title, values}: fractions of the height, drawn one over the other. */
export function bars({ name, columns, scale, series }) {
  const width = 100 / columns.length;
  const column = ({ title, values }, n) =>
    h("g", h("title", title), h("rect.slot", { x: percent(n * width), width: percent(width), height: "100%" }),
      values.map((value, layer) => value > 0 && h(`rect.${series[layer][0]}`, {
        x: percent((n + 0.14) * width),
        width: percent(width * 0.72),
        y: percent(100 - Math.max(value * 100, 1)),
        height: percent(Math.max(value * 100, 1)),
        rx: 2,
      })));
  const rules = ["0%", "50%", "100%"].map((y) => h("line", { x1: 0, x2: "100%", y1: y, y2: y }));
  const marked = [0, columns.length >> 1, columns.length - 1];
  return h("div.chart",
    h("div.scale", [1, 0.5, 0].map((fraction) => h("span", scale(fraction)))),
    h("svg", { role: "img", "aria-label": name }, rules, columns.map(column)),
    h("div.axis", marked.map((n) => h("span", columns[n].label))),
    legend(series.toReversed()));
}

/** Stretches of time. Each span is {style, from, to, title}, in fractions of the width. */
export function strip({ name, spans, series, labels }) {
  // A failure of a few seconds must still be seen in a day, so it is widened and drawn last.
  const isFailure = ({ style }) => style === "over";
  function span({ style, from, to, title }) {
    const width = Math.max((to - from) * 100, 0.5);
    return h(`rect.${style}`, { x: percent(Math.min(from * 100, 100 - width)), width: percent(width), height: "100%" }, h("title", title));
  }
  return h("div.chart.strip",
    h("svg", { role: "img", "aria-label": name }, h("rect.none", { width: "100%", height: "100%" }),
      spans.toSorted((a, b) => isFailure(a) - isFailure(b)).map(span)),
    h("div.axis", labels.map((label) => h("span", label))),
    legend(series));
}
