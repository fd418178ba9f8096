// Lazarus itself: its parts, its problems, what it could not read, and what operators did.

import { get, withQuery } from "../api.js";
import { ago } from "../clock.js";
import { h } from "../dom.js";
import { badge, facts, folded, notice, number, plural, problemsOf, prose, section, sentence, verbatim } from "../parts.js";
import { actRows } from "./audit.js";

const TONES = { healthy: "good", degraded: "warn", unhealthy: "bad" };

export function systemPage(query) {
  const after = query.get("after");
  return {
    title: "System",
    load: () => Promise.all([get("dead-letters", { limit: 10, after }), get("console/audit", { limit: 10 })]),
    render(lists, { status }) {
      const ofStages = Object.values(status.reasons).flat();
      return [
        h("div.title", h("h1", "Lazarus itself"), badge(TONES[status.status], sentence(status.status))),
        problemsOf(status).filter((text) => !ofStages.includes(text)).map((text) => notice("bad", text, prose(text))),
        status.configWaiting && notice("warn", "waiting", prose(status.configWaiting)),
        h("div.grid", { key: "parts" }, stages(status), load(status)),
        section("Dead letters", lists ? deadLetters(lists[0], status.deadLetters?.count, after) : unreadable()),
        section("What operators did", lists ? audit(lists[1]) : unreadable()),
      ];
    },
  };
}

const unreadable = () => h("p.quiet", "This cannot be read while MongoDB is away.");

const stages = ({ components, reasons }) =>
  h("div.panel.padded.stages", facts(...Object.entries(components).map(([name, health]) =>
    [sentence(name), [badge(TONES[health], sentence(health)), reasons[name].map((why) => h("p.small", prose(why)))]])));

function load({ stats, mode, workers = [] }) {
  const known = (count, say) => (Number.isInteger(count) ? say(count) : "Not known now");
  return h("div.panel.padded", facts(
    ["Mode", sentence(mode)],
    ["Reports", known(stats.errorsIngested, (count) => `${number(count)} taken in`)],
    ["Backlog", known(stats.batchesWaiting, (count) => `${number(count)} ${count === 1 ? "batch" : "batches"} of reports`)],
    ["Actions", known(stats.pendingActions, (count) => `${number(count)} waiting or running`)],
    ["Processes", workers.length > 0 && workers.map((worker) => h("p", worker.name))]));
}

/** `count` is unknown while a store is away, and new letters wait in Redis. */
function deadLetters({ items, next }, count, after) {
  const letter = ({ id, at, error, body }) =>
    h("li", { key: id }, h("span.quiet", ago(at)), h("div", h("p", error), folded("What was sent", verbatim(body))));
  const to = (label, cursor) => h("a.button", { key: label, href: withQuery("#/system", { after: cursor }) }, label);
  let summary = `${plural(Math.max(count, items.length), "message")} could not be used.`;
  if (count === undefined) summary = "While a database is away, there may be more than are shown here.";
  else if (!count && !items.length) summary = "None is kept.";
  return [
    h("p.quiet", summary),
    items.length > 0 && h("ul.journal.panel", items.map(letter)),
    (after || next) && h("div.buttons", after && to("Newest"), next && to("Older", next)),
  ];
}

const audit = ({ items, next }) => [
  items.length ? actRows(items) : h("p.quiet", "Nothing is recorded."),
  next && h("p", h("a", { href: "#/audit" }, "All of it")),
];
