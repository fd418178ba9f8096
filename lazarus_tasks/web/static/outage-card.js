// One outage: what broke, whose fault it is, what Lazarus did, and what it wants from you.

import { get } from "./api.js";
import { ago, countdown, fullTime } from "./clock.js";
import { refresh } from "./controls.js";
import { deadline, outageButtons, proposal, stepName } from "./decisions.js";
import { h } from "./dom.js";
import * as parts from "./parts.js";
import { say } from "./screen.js";
import { targetLink } from "./target-parts.js";

const { badge, number, plural, prose, verbatim } = parts;
const OUTCOMES = {
  verified: ["good", "Verified"], unverified: ["warn", "Unverified"], not_needed: ["plain", "Not needed"],
  failed: ["bad", "Failed"], unknown: ["bad", "Outcome unknown"], declined: ["warn", "Declined, nothing touched"],
};
const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const linkedTarget = (name) => h("a", { href: targetLink(name) }, name);

/** On the page of the incident that leads it, the title and the timeline say the rest. */
export function outageCard(outage, { onItsPage = false } = {}) {
  const { standing, live } = outage;
  const asking = live.find((action) => action.approval);
  const name = outage.wide ? `${parts.where(outage)} and others` : parts.where(outage);
  const title = h("a", { href: parts.incidentLink(outage.id) }, h("b", name), " · ", parts.fault(outage));
  return h(`article.card.outage.panel.${standing.tone}`, { key: outage.id },
    h("div.head",
      h("h2", onItsPage ? "The outage" : title),
      h("span.badges", asking && deadline(asking), !onItsPage && parts.state(outage))),
    parts.facts(
      ["What broke", !onItsPage && whatBroke(outage)],
      ["Culprit", [culprit(outage), symptoms(outage)]],
      ["Release", outage.release && release(outage.release)],
      ["Lazarus did", !onItsPage && steps(outage)],
      [asking || standing.turn === "take_over" ? "Your part" : "Now", nextPart(outage, asking, onItsPage)]));
}

const whatBroke = ({ message, count, firstSeen }) => [
  h("p.clamped", { dir: "auto" }, message),
  h("p.quiet.small", plural(count, "report"), ", the first ", ago(firstSeen)),
];

const culprit = ({ culprit: name, grounds }) =>
  h("p", name ? [linkedTarget(name), ". "] : "Cannot tell. ", h("span.quiet", grounds.join(" ")));

function symptoms({ symptoms: rows, symptomCount, countsAllSymptoms, alsoNeeding, standing }) {
  const total = `${plural(symptomCount, "more symptom")}${countsAllSymptoms ? "" : " or more"}`;
  const needing = alsoNeeding > 0 && `, of which ${number(alsoNeeding)} also ${alsoNeeding === 1 ? "needs" : "need"} you`;
  return symptomCount > 0 && h("details", { key: "symptoms" }, h("summary", total, needing),
    briefRows(rows, rows.some((row) => row.standing?.label !== standing.label)),
    symptomCount > rows.length && h("p.quiet.small", `These are the first ${rows.length}.`));
}

export const briefRows = (rows, withBadges = true) =>
  h(withBadges ? "ul.briefs" : "ul.briefs.alike", rows.map((row) =>
    h("li", { key: row.id }, h("a", { href: parts.incidentLink(row.id) },
      withBadges && h("span", parts.state(row)), h("b", parts.where(row)), h("span.said", { dir: "auto" }, row.message)))));

const release = ({ name, since, before, now, blamed }) =>
  h("p", h("code", name), blamed ? " is blamed." : " was live when it began.",
    h("span.quiet", since && [" It followed ", h("code", before), " ", ago(since), "."]),
    now && [" ", h("code", now), " is live now."]);

function steps({ steps: attempts, attemptCount, touched }) {
  if (!attempts.length) return touched ? "Its attempts are no longer on record." : "Nothing has been touched.";
  const earlier = attemptCount - attempts.length;
  return [
    earlier > 0 && h("p.quiet.small", `After ${plural(earlier, "earlier attempt")}:`),
    h("ol.steps", attempts.map(step)),
  ];
}

function step(attempt) {
  const { id, title, attemptNumber, outcome, result, kept, outputSize } = attempt;
  return h("li", { key: id },
    h("p", h("b", stepName(title)), attemptNumber > 1 && `, attempt ${attemptNumber}`, " ",
      badge(...(OUTCOMES[attempt.declined ? "declined" : outcome] ?? ["busy", "Running"])), " ",
      attempt.relapsed && [badge("bad", "Did not last"), " "],
      attempt.rolledBack && badge("warn", "Rolled back")),
    result?.message && h("p.quiet.small.clamped", prose(result.message)),
    outputSize > 0 && onDemand(attempt, "Output", ({ output }) => verbatim(output)),
    kept.length > 0 && onDemand(attempt, "Kept before the remedy", (whole) =>
      Object.entries(whole.kept).map(([name, text]) => [h("p.small", name), verbatim(text)])));
}

// Output can be long, so it is fetched once, when it is first unfolded.
const fetched = new Map();

function onDemand({ id, outcome }, title, draw) {
  const key = `${id} ${outcome}`;
  async function onclick() {
    if (fetched.has(key)) return;
    try {
      fetched.set(key, await get(`console/attempts/${id}`));
      refresh(true);
    } catch (error) {
      say(error.message, true);
    }
  }
  return h("details", { key: `${outcome} ${title}` }, h("summary", { onclick }, title),
    fetched.has(key) ? draw(fetched.get(key)) : h("p.quiet", "Loading…"));
}

function nextPart(outage, asking, onItsPage) {
  const { standing, live, latest, acknowledgedBy, retryAt, mutedUntil, acts } = outage;
  const running = live.filter((action) => action !== asking);
  const offered = onItsPage || (!asking && standing.turn !== "healing");
  return [
    standing.why && !live.some((action) => action.waitingFor) && h("p", h("b", `${capital(standing.why)}.`)),
    latest && h(onItsPage ? "p" : "p.clamped", standing.turn === "take_over" && h("b", "Take over. "), prose(latest)),
    running.map(underWay),
    standing.until && h("p.quiet.small", "That ends ", countdown(standing.until), "."),
    asking && proposal(asking),
    acknowledgedBy && outage.status !== "RESOLVED" && h("p.quiet.small", `${acknowledgedBy} has taken it over.`),
    retryAt && !acknowledgedBy && h("p.quiet.small", "Unless someone acknowledges it, Lazarus tries again ", countdown(retryAt), "."),
    acts.includes("unmute") && h("p.quiet.small", `It is muted until ${fullTime(mutedUntil)}.`),
    offered && outageButtons(outage),
  ];
}

function underWay({ id, title, status, waitingFor, dueAt, plan }) {
  const progress = status === "RUNNING" ? "is running" : waitingFor ? ["waits: ", prose(waitingFor)] : ["starts ", countdown(dueAt)];
  return h("div", { key: id }, h("p", h("b", capital(stepName(title))), " ", progress, "."), parts.plan(plan));
}
