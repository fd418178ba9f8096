// Lazarus itself: its parts, its problems, what it could not read, and what operators did.

import { get, withQuery } from "../api.js";
import { ago } from "../clock.js";
import { h } from "../dom.js";
import { badge, facts, folded, notice, number, problemsOf, prose, section, sentence, verbatim } from "../parts.js";

const TONES = { healthy: "good", degraded: "warn", unhealthy: "bad" };

export function systemPage(query) {
  const after = query.get("after");
  return {
    title: "System",
    load: () => Promise.all([get("dead-letters", { limit: 20, after }), get("audit", { limit: 20 })]),
    render: (lists, { status }) => [
      h("div.title", h("h1", "Lazarus itself"), badge(TONES[status.status], sentence(status.status))),
      problemsOf(status).map((text) => notice("bad", text, prose(text))),
      h("div.grid", { key: "parts" }, stages(status), load(status)),
      lists && [deadLetters(lists[0], status.deadLetters?.count ?? 0), audit(lists[1])],
    ],
  };
}

const stages = ({ components }) =>
  h("div.panel.padded", facts(...Object.entries(components).map(([name, health]) =>
    [sentence(name), badge(TONES[health], sentence(health))])));

const load = ({ stats, mode, workers = [] }) =>
  h("div.panel.padded", facts(
    ["Mode", sentence(mode)],
    ["Reports", stats.errorsIngested !== null && `${number(stats.errorsIngested)} taken in`],
    ["Backlog", `${stats.batchesWaiting ?? "?"} batches, ${stats.pendingActions ?? "?"} actions`],
    ["Processes", workers.length > 0 && workers.map((worker) => h("p", worker.name))]));

function deadLetters({ items, next }, count) {
  const letter = ({ id, at, error, body }) =>
    h("li", { key: id }, h("span.quiet", ago(at)), h("div", h("p", error), folded("What was sent", verbatim(body))));
  return section("Dead letters",
    h("p.quiet", count ? `Messages that could not be used: ${number(count)}.` : "None: every message could be read."),
    items.length > 0 && h("ul.journal.panel", items.map(letter)),
    next && h("div.buttons", h("a.button", { href: withQuery("#/system", { after: next }) }, "Older")));
}

function audit({ items }) {
  const entry = ({ id, at, actor, act, subject, detail }) =>
    h("li", { key: id }, h("span.quiet", ago(at)), h("p", h("b", actor), ` ${act} `, h("code", subject), ` ${detail}`));
  return items.length > 0 && section("Latest acts of operators", h("ul.journal.panel", items.map(entry)));
}
