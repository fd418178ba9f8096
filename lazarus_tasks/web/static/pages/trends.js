// Heal rate and time to heal.

import { get } from "../api.js";
import { bars } from "../chart.js";
import { now, spell } from "../clock.js";
import { h } from "../dom.js";
import { folded, number, plural } from "../parts.js";

const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { month: "short", day: "numeric" };
const PERIODS = new Map([
  ["1h", { name: "1 hour", step: 120, count: 30, format: TIME }],
  ["24h", { name: "24 hours", step: 3600, count: 24, format: TIME }],
  ["7d", { name: "7 days", step: 21_600, count: 28, format: { ...DAY, ...TIME } }],
  ["30d", { name: "30 days", step: 86_400, count: 30, format: DAY }],
]);
const FRESH_FOR = 30_000;
const TOPS = [1, 2, 4, 10, 20, 60, 120, 240, 600, 1200, 3600, 7200, 14_400, 43_200, 86_400];

export function trendsPage(query) {
  const period = PERIODS.get(query.get("period")) ?? PERIODS.get("24h");
  let kept = null;

  async function load() {
    if (kept && now() - kept.at < FRESH_FOR) return kept.items;
    const { step, count } = period;
    const zone = new Date().getTimezoneOffset() * 60;
    const end = (Math.floor((now() / 1000 - zone) / step) + 1) * step + zone;
    const items = [];
    while (items.length < count) {
      const rest = { until: end - items.length * step, step, count: count - items.length };
      items.push(...(await get("console/trend", rest)).items);
    }
    const label = (item) => new Date(item.since).toLocaleString([], period.format);
    kept = { at: now(), items: items.reverse().map((item) => ({ ...item, label: label(item) })) };
    return kept.items;
  }

  const tabs = () => h("nav.tabs", { "aria-label": "Period" }, [...PERIODS].map(([key, each]) =>
    h("a", { href: `#/trends?period=${key}`, "aria-current": each === period }, each.name)));
  return {
    title: "Trends",
    load,
    render: (items) => [
      h("div.title.spread", h("h1", "Trends"), tabs()),
      items
        ? [h("div.grid", healRate(items), timeToHeal(items)), table(items)]
        : h("p.quiet", "Trends cannot be read while MongoDB is away."),
    ],
  };
}

const sum = (items, name) => items.reduce((total, item) => total + item[name], 0);
// Rounded down, so that 100% means all.
const rate = (successes, attempts) => (attempts ? `${Math.floor((100 * successes) / attempts)}%` : "–");
const took = (ms) => (ms === null ? "–" : spell(ms));
const figure = (title, value, note, chart) =>
  h("article.card.panel", h("h2", title), h("p.figure", value), h("p.quiet", note), chart);

function healRate(items) {
  const [successes, attempts] = [sum(items, "successes"), sum(items, "attempts")];
  const note = attempts
    ? `${number(successes)} of ${plural(attempts, "attempt")} verified, with no relapse`
    : "No remedy was tried in this period";
  return figure("Heal rate", rate(successes, attempts), note, bars({
    name: "Heal rate over time",
    series: [["missed", "Failed or unverified"], ["strong", "Verified"]],
    scale: (fraction) => `${fraction * 100}%`,
    columns: items.map((item) => ({
      label: item.label,
      title: `${item.label}: ${item.successes} of ${item.attempts} verified`,
      values: item.attempts ? [1, item.successes / item.attempts] : [],
    })),
  }));
}

function timeToHeal(items) {
  const healed = sum(items, "healed");
  const longest = Math.max(...items.map((item) => item.p95Ms));
  const top = 1000 * (TOPS.find((seconds) => seconds * 1000 >= longest) ?? longest / 1000);
  const note = healed
    ? `Mean from first report to verification, of ${plural(healed, "incident")}`
    : "Nothing was healed in this period";
  return figure("Time to heal", took(healed ? sum(items, "totalMs") / healed : null), note, bars({
    name: "Time to heal over time",
    series: [["faint", "95th percentile"], ["strong", "Median"]],
    scale: (fraction) => (fraction ? spell(top * fraction) : "0"),
    columns: items.map((item) => ({
      label: item.label,
      title: `${item.label}: median ${took(item.medianMs)}, 95th percentile ${took(item.p95Ms)}`,
      values: [item.p95Ms / top, item.medianMs / top],
    })),
  }));
}

function table(items) {
  const row = (tag, cells) => h("tr", cells.map((cell) => h(tag, cell)));
  const rows = items.filter((item) => item.attempts || item.healed).map((item) => row("td", [
    item.label, number(item.attempts), rate(item.successes, item.attempts), took(item.medianMs), took(item.p95Ms),
  ]));
  return rows.length > 0 &&
    folded("As a table", h("div.sideways.panel", { tabindex: 0 }, h("table", row("th", ["From", "Attempts", "Rate", "Median", "95th"]), rows)));
}
