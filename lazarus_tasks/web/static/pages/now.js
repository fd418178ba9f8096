// The open outages, the most urgent first.

import { get } from "../api.js";
import { resumeButton } from "../decisions.js";
import { h } from "../dom.js";
import { briefRows, outageCard, linkedTarget } from "../outage-card.js";
import * as parts from "../parts.js";

const { notice, number, plural, section } = parts;
const SECTIONS = [
  [null, ["decide", "take_over", "unblock"]],
  ["Held back", ["held"]],
  ["Being healed", ["healing", "nobody"]],
  ["Taken over, still open", ["taken"]],
];
const TURNS = {
  decide: "to decide", take_over: "to take over", unblock: "blocked", held: "held back",
  healing: "being healed", nobody: "waiting", taken: "taken over",
};

export function nowPage() {
  return {
    title: "Now",
    load: () => Promise.all([get("console/outages"), get("console/unwell"), get("console/incidents", { limit: 8 })]),
    render(own, { status }) {
      const problems = parts.problemsOf(status).map((text) => notice("bad", text, [h("b", "Lazarus itself: "), parts.prose(text)]));
      if (!own) return [h("h1", "Lazarus cannot read its incidents"), problems];
      const [outages, unwell, latest] = own;
      const isNew = !latest.items.length && !outages.stoppedCount && !unwell.failing && !unwell.unknown;
      if (isNew) return [problems, welcome(unwell.hasTargets)];
      return [
        headline(status, outages, unwell),
        problems,
        stopNotices(outages),
        unwellNotice(unwell),
        SECTIONS.map(([title, turns]) => outagesOf(title, turns, outages)),
        latest.items.length > 0 && section("Latest incidents", parts.incidentRows(latest.items)),
      ];
    },
  };
}

export const needs = (status, attention) => ({
  outages: attention?.needing ?? 0,
  stopped: attention?.stoppedCount ?? 0,
  problems: parts.problemsOf(status).length,
});

const sum = (counts) => Object.values(counts).reduce((total, n) => total + n, 0);
const counted = (count, noun, one, many) => `${plural(count, noun)} ${count === 1 ? one : many}`;

function headline(status, outages, { failing, unknown }) {
  const count = needs(status, outages);
  const [total, open] = [sum(count), sum(outages.turns)];
  const listed = status.openIncidents?.NEW;
  const [tone, title] =
    total ? ["warn", counted(total, "thing", "needs you", "need you")]
    : open ? ["warn", counted(open, "outage", "is open", "are open")]
    : failing ? ["bad", counted(failing, "target", "is failing", "are failing")]
    : unknown ? ["warn", `The state of ${plural(unknown, "target")} is not known`]
    : ["good", "Nothing needs you"];
  const turns = Object.entries(TURNS).filter(([turn]) => outages.turns[turn]);
  const summary = [
    open ? `${plural(open, "outage")}: ${turns.map(([turn, words]) => `${number(outages.turns[turn])} ${words}`).join(", ")}` : "No outage is open",
    count.stopped && `${plural(count.stopped, "target")} to resume`,
    count.problems && `${plural(count.problems, "problem")} in Lazarus`,
    !open && listed && counted(listed, "incident", "is only listed", "are only listed"),
  ];
  return h(`div.headline.${tone}`, { key: "headline" },
    h("h1", outages.countsAll ? title : `At least ${title}`), h("p.quiet", summary.filter(Boolean).join(" · ")));
}

function outagesOf(title, turns, { cards, rows, turns: counts }) {
  const belongs = ({ standing }) => turns.includes(standing.turn);
  const [full, brief] = [cards.filter(belongs), rows.filter(belongs)];
  const unshown = sum(turns.map((turn) => counts[turn] ?? 0)) - full.length - brief.length;
  const content = [
    h("div.cards", full.map((outage) => outageCard(outage))),
    brief.length > 0 && h("div.panel", briefRows(brief)),
    unshown > 0 && h("p", h("a", { href: parts.listLink({ status: "OPEN" }) }, `${number(unshown)} more`)),
  ];
  if (!full.length && !brief.length && unshown <= 0) return null;
  return title ? section(title, content) : h("div.cards", { key: "needing" }, content);
}

const troubleLink = (text) => h("a", { href: "#/targets?state=trouble" }, text);

const stopNotices = ({ stopped, stoppedCount }) => [
  stopped.map(({ target, text }) =>
    notice("bad", text, ["Nothing touches ", linkedTarget(target), ` until you lift ${text}.`], resumeButton(target))),
  stoppedCount > stopped.length && h("p", { key: "stopped" }, troubleLink(`${number(stoppedCount - stopped.length)} more to resume`)),
];

function unwellNotice({ items, failing, unknown }) {
  const rest = failing + unknown - items.length;
  return items.length > 0 && h(`div.notice.${failing ? "bad" : "warn"}`, { key: "unwell" }, h("ul.unwell",
    items.map(({ target, label, tone, text }) =>
      h("li", { key: target }, parts.badge(tone, label), " ", linkedTarget(target), " ", h("span.quiet", parts.prose(text)))),
    rest > 0 && h("li", troubleLink(`${number(rest)} more`))));
}

function welcome(hasTargets) {
  const address = new URL("ingest", location.href).href;
  const base = new URL(".", location.href).href.replace(/\/$/, "");
  const event = `{"message": "Hello, Lazarus", "component": "my-app"}`;
  return h("div.welcome.panel", { key: "welcome" },
    h("h1", "No errors yet"),
    h("p.quiet", "Send the first one, and it appears here within seconds."),
    h("h2", "From the command line"),
    h("pre", `lazarus send "Hello, Lazarus" --component my-app --url ${base}`),
    h("h2", "From anything that speaks HTTP"),
    h("pre", `curl ${address} -H 'Content-Type: application/json' \\\n  -d '${event}'`),
    h("p.quiet.small", "If LAZARUS_INGEST_TOKEN is set, send it as ", h("code", "Authorization: Bearer"), "."),
    h("h2", "Then let it heal something"),
    hasTargets
      ? h("p", "An error is healed when its component matches one of ", h("a", { href: "#/targets" }, "your targets"), ".")
      : h("p", "Lazarus touches only the targets that you declare in ", h("code", "lazarus.yaml"), ". There is none yet."));
}
