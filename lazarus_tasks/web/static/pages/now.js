// The open outages, the most urgent first.

import { get } from "../api.js";
import { resumeButton } from "../decisions.js";
import { h } from "../dom.js";
import { briefRows, outageCard, linkedTarget } from "../outage-card.js";
import * as parts from "../parts.js";
import { targetLink } from "../target-parts.js";

const { notice, number, plural, section } = parts;
const NEEDING = ["decide", "take_over", "unblock"];
const SECTIONS = [
  ["Held back", ["held"]],
  ["Being healed", ["healing", "nobody"]],
  ["Taken over, still open", ["taken"]],
];
const TURNS = {
  decide: "to decide", take_over: "to take over", unblock: "blocked", held: "held back",
  healing: "being healed", nobody: "waiting", taken: "taken over",
};

// The checks are in Redis. While that is away it is listed as a problem, and the outages can still be read.
const loadUnwell = () => get("console/unwell").catch((error) =>
  (error.status === 503 ? { items: [], failing: 0, unknown: 0, hasTargets: true } : Promise.reject(error)));

export function nowPage() {
  return {
    title: "Now",
    load: () => Promise.all([get("console/outages"), loadUnwell(), get("console/incidents", { limit: 8 })]),
    attention: (own) => own?.[0],
    render(own, { status }) {
      const problems = problemNotice(parts.problemsOf(status));
      if (!own) return [h("h1", "Lazarus cannot read its incidents"), problems];
      const [outages, unwell, latest] = own;
      const isNew = !latest.items.length && !outages.stoppedCount && !unwell.failing && !unwell.unknown;
      if (isNew) return [problems, welcome(unwell.hasTargets)];
      return [
        headline(status, outages, unwell),
        problems,
        stopNotices(outages),
        outagesOf(null, NEEDING, outages),
        unwellList(unwell),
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
    (total || open) && failing && `${plural(failing, "more target")} failing`,
    (total || open || failing) && unknown && `${plural(unknown, "target")} of unknown state`,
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

const problemNotice = (problems) =>
  problems.length > 0 && h("div.notice.bad", { key: "problems" }, h("div.problems",
    problems.map((text, n) => h("p", n === 0 && h("b", "Lazarus itself: "), parts.prose(text)))));

function unwellList({ items, failing, unknown }) {
  const rest = failing + unknown - items.length;
  const row = ({ target, label, tone, text }) =>
    h("li", { key: target }, h("a", { href: targetLink(target) },
      h("span", parts.badge(tone, label)), h("b", target), h("span.said", parts.prose(text))));
  return items.length > 0 && section(`${counted(failing + unknown, "target", "is", "are")} not known to be well, and in no outage`,
    h("ul.briefs.panel", items.map(row)),
    rest > 0 && h("p", troubleLink(`${number(rest)} more`)));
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
