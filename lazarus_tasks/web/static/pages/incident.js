// One incident, from its first report to its verification.

import { get, post } from "../api.js";
import { ago, clockTime, countdown, fullTime } from "../clock.js";
import { asking } from "../controls.js";
import { approvalButtons, deadline, incidentButtons, isMuted, proposal } from "../decisions.js";
import { h } from "../dom.js";
import * as parts from "../parts.js";

const { facts, folded, section, sentence, verbatim } = parts;
const LIVE = ["AWAITING_APPROVAL", "PENDING", "RUNNING"];
const TONES = {
  escalated: "bad", halted: "bad", relapsed: "bad", refused: "bad", rejected: "bad", failed: "bad", unknown: "bad",
  waiting: "warn", demoted: "warn", storm: "warn", surge: "warn", unverified: "warn",
  resolved: "good", verified: "good", planned: "busy", approved: "busy",
};

export function incidentPage(id) {
  return {
    title: "Incident",
    load: () => get(`incidents/${id}`),
    render(incident) {
      if (!incident) return h("h1", "This incident cannot be read now");
      const live = incident.actions.filter((action) => LIVE.includes(action.status));
      return [
        h("div.title", h("h1", parts.where(incident), " · ", parts.fault(incident)), parts.state(incident)),
        h("p.message", { tabindex: 0 }, incident.event.message),
        partOf(incident),
        h("div.cards", { key: "live" }, live.map(underWay)),
        incident.status === "ESCALATED" && !incident.leadId && handOver(incident),
        incidentButtons(incident, live.some((action) => action.type !== "ROLLBACK")),
        h("div.columns", { key: "story" },
          h("div", section("Timeline", timeline(incident)), report(incident.event)),
          h("div", section("Details", details(incident)), outage(incident), related(incident))),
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

function handOver({ timeline: entries, acknowledgedBy }) {
  const why = entries.findLast(({ kind }) => ["escalated", "halted", "rolled_back"].includes(kind))?.text ?? "";
  const who = acknowledgedBy ? `${acknowledgedBy} has taken over. ` : "Lazarus needs you to take over. ";
  return parts.notice(acknowledgedBy ? "plain" : "bad", "hand-over", [h("b", who), parts.prose(why)]);
}

function underWay(action) {
  const waits = action.status === "AWAITING_APPROVAL";
  const progress = action.status === "RUNNING" ? "Running" : action.waitingFor ? "Held back" : ["Starts ", countdown(action.dueAt)];
  return h(`article.card.panel.${waits ? "warn" : "busy"}`, { key: action.id },
    h("div.head",
      h("h2", `${sentence(action.type)} on ${action.target}`),
      waits ? deadline(action) : h("span.deadline", progress)),
    action.waitingFor && h("p", `It waits: ${action.waitingFor}`),
    waits ? [proposal(action), approvalButtons(action)] : parts.plan(action.plan));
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
    h(`li.${TONES[attempt?.outcome ?? kind] ?? "plain"}`,
      h("time", { datetime: at, title: fullTime(at) }, clockTime(at)),
      h("div", h("p", parts.prose(text), actor && h("span.quiet", ` · by ${actor}`)), attempt && evidence(incident, attempt)))));
}

function evidence(incident, attempt) {
  const more = Object.entries(attempt.result?.metadata ?? {}).map(([name, value]) =>
    folded(name, verbatim(typeof value === "string" ? value : JSON.stringify(value, null, 2))));
  const action = incident.actions.find((candidate) => candidate.attemptId === attempt.id);
  const canUndo = attempt.snapshot && attempt.appliedAt && !attempt.rolledBack &&
    action && action.type !== "ROLLBACK" && !LIVE.includes(action.status);
  return [
    attempt.evidence.length > 0 && verbatim(attempt.evidence.join("\n")),
    attempt.output.trim() !== "" && folded("Output", verbatim(attempt.output)),
    Object.entries(attempt.kept).map(([name, text]) => folded(`Kept before the remedy: ${name}`, verbatim(text))),
    more,
    attempt.rolledBack && h("p", parts.badge("plain", "Rolled back")),
    canUndo && h("div.buttons", asking("Roll back", {
      title: `Roll back ${sentence(action.type)} on ${action.target}`,
      text: "Lazarus undoes this remedy, unless something else has changed the target since. The fault may come back.",
      request: () => post(`actions/${action.id}/rollback`),
      done: "The rollback is requested. Its result will be in the timeline.",
    })),
  ];
}

function report({ stackTrace, context }) {
  const hasContext = Object.keys(context).length > 0;
  return Boolean(stackTrace || hasContext) && section("The report", h("div.panel.padded",
    stackTrace && folded("Stack trace", verbatim(stackTrace)),
    hasContext && folded("Context", verbatim(JSON.stringify(context, null, 2)))));
}

function details(incident) {
  const { match, target } = incident;
  return h("div.panel.padded", facts(
    ["Reports", [h("p", parts.number(incident.count)), parts.sparkline(incident)]],
    ["First seen", fullTime(incident.firstSeen)],
    ["Last seen", ago(incident.lastSeen)],
    ["Severity", sentence(incident.severity)],
    ["Component", incident.component],
    ["Target", target ? h("a", { href: parts.listLink({ target }) }, target) : "None matches"],
    ["Reported by", incident.reporters.join(", ")],
    ["Signature", match && `${match.signature}, on “${match.evidence}”`],
    ["Ladder", incident.ladder.map((rung) => (rung === "ESCALATE" ? "a person" : sentence(rung))).join(" → ")],
    ["Taken by", incident.acknowledgedBy],
    ["Muted until", isMuted(incident) && fullTime(incident.mutedUntil)],
    ["Id", h("code", incident.id)]));
}

const linked = (title, others) =>
  others.length > 0 && section(title, h("ul.panel.padded", others.map((other) =>
    h("li.clamped", { key: other.id }, h("a", { href: parts.incidentLink(other.id) }, other.component), ` ${other.message}`))));
const outage = (incident) => linked("In the same outage", incident.outage);
const related = (incident) => linked("Same correlation id", incident.related);
