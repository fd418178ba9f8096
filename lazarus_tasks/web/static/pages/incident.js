// One incident, from its first report to its verification.

import { get } from "../api.js";
import { ago, clockTime, fullTime } from "../clock.js";
import { rollBackButton, stepName } from "../decisions.js";
import { h } from "../dom.js";
import { outageCard, linkedTarget } from "../outage-card.js";
import * as parts from "../parts.js";

const { facts, folded, section, sentence, verbatim } = parts;
const SHORT_OUTPUT = 12;
const TONES = {
  escalated: "bad", halted: "bad", relapsed: "bad", refused: "bad", rejected: "bad", failed: "bad", unknown: "bad",
  waiting: "warn", demoted: "warn", storm: "warn", surge: "warn", unverified: "warn", rolled_back: "warn", declined: "warn",
  resolved: "good", verified: "good", planned: "busy", approved: "busy",
};

export function incidentPage(id) {
  return {
    title: "Incident",
    load: () => get(`console/outages/${encodeURIComponent(id)}`),
    render(incident) {
      if (!incident) return h("h1", "This incident cannot be read now");
      const { story } = incident;
      return [
        h("div.title", h("h1", parts.where(incident), " · ", parts.fault(incident)), parts.state(incident)),
        h("p.message", { tabindex: 0, dir: "auto" }, incident.event.message),
        partOf(incident),
        h("div.cards", { key: "outage" }, outageCard(story, { onItsPage: story.id === incident.id })),
        h("div.columns", { key: "story" },
          h("div", section("Timeline", timeline(incident)), report(incident)),
          h("div", section("Details", details(incident)), related(incident))),
      ];
    },
  };
}

function partOf({ id, leadId, outageId }) {
  const lead = leadId ?? outageId;
  return lead !== id && parts.notice("plain", "part-of", [
    "This is part of a larger outage. ",
    h("a", { href: parts.incidentLink(lead) }, "Open the incident that leads it."),
  ]);
}

function timeline(incident) {
  // Each ended attempt has one entry. They pair up from the end, as old attempts may be missing.
  const ended = incident.attempts.filter((attempt) => attempt.completedAt);
  const entries = incident.timeline.toReversed().map((entry) => {
    const isAttempt = entry.kind === "attempt" || entry.kind === "checked";
    const place = isAttempt ? ended.findLastIndex((a) => a.actionId === entry.actionId) : -1;
    return { ...entry, attempt: place < 0 ? null : ended.splice(place, 1)[0] };
  }).reverse();
  const running = incident.attempts.filter((attempt) => !attempt.completedAt).map((attempt) => ({
    at: attempt.startedAt, kind: "planned", attempt, text: `${attempt.actionType}, attempt ${attempt.attemptNumber}: under way`,
  }));
  return h("ol.timeline.panel", [...entries, ...running].map(({ at, kind, text, actor, attempt }) =>
    h(`li.${TONES[attempt?.declined ? "declined" : attempt?.outcome ?? kind] ?? "plain"}`,
      h("time", { datetime: at, title: fullTime(at) }, clockTime(at)),
      h("div", h("p", parts.prose(text), actor && h("span.quiet", ` · by ${actor}`)), attempt && evidence(incident, attempt)))));
}

function output(text) {
  const lines = text.trimEnd().split("\n").length;
  return lines > SHORT_OUTPUT
    ? folded(`Output, ${parts.plural(lines, "line")}`, verbatim(text))
    : h("div", h("p.quiet.small", "Output"), verbatim(text));
}

const evidence = ({ target }, attempt) => [
  attempt.evidence.length > 0 && verbatim(attempt.evidence.join("\n")),
  attempt.output.trim() !== "" && output(attempt.output),
  Object.entries(attempt.kept).map(([name, text]) => folded(`Kept before the remedy: ${name}`, verbatim(text))),
  Object.entries(attempt.metadata).map(([name, text]) => folded(name, verbatim(text))),
  attempt.rolledBack && h("p", parts.badge("warn", "Rolled back")),
  attempt.canRollBack && h("div.buttons", rollBackButton({ id: attempt.actionId, title: attempt.title, target })),
];

function report({ event: { stackTrace }, context }) {
  return Boolean(stackTrace || context) && section("The report", h("div.panel.padded",
    stackTrace && folded("Stack trace", verbatim(stackTrace)),
    context && folded("Context", verbatim(context))));
}

function details(incident) {
  const { match, target } = incident;
  return h("div.panel.padded", facts(
    ["Reports", [h("p", parts.number(incident.count)), parts.sparkline(incident)]],
    ["First seen", fullTime(incident.firstSeen)],
    ["Last seen", ago(incident.lastSeen)],
    ["Severity", sentence(incident.severity)],
    ["Component", incident.component],
    ["Target", target ? linkedTarget(target) : "None matches"],
    ["Reported by", incident.reporters.join(", ")],
    ["Signature", match && `${match.signature}, on “${match.evidence}”`],
    ["Ladder", incident.story.ladder.length > 0 && [...incident.story.ladder.map(stepName), "a person"].join(" → ")],
    ["Id", h("code", incident.id)]));
}

const related = ({ related: others }) =>
  others.length > 0 && section("Same correlation id", h("ul.panel.padded", others.map((other) =>
    h("li.clamped", { key: other.id }, h("a", { href: parts.incidentLink(other.id) }, other.component), ` ${other.message}`))));
