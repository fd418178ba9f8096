// What broke, what Lazarus did, and what it wants from you.

import { get } from "../api.js";
import { ago } from "../clock.js";
import { approvalButtons, deadline, incidentButtons, proposal, resumeButton } from "../decisions.js";
import { h } from "../dom.js";
import * as parts from "../parts.js";

const { notice, plural, section } = parts;

export function nowPage() {
  return {
    title: "Now",
    load: () => get("console/incidents", { limit: 8 }),
    render(latest, { status, attention }) {
      const problems = parts.problemsOf(status).map((text) => notice("bad", text, [h("b", "Lazarus itself: "), parts.prose(text)]));
      if (!attention || !latest) return [h("h1", "Lazarus cannot read its incidents"), problems];
      if (!latest.items.length) return [problems, welcome(status)];
      const taken = attention.escalations.filter((card) => card.acknowledgedBy);
      const untaken = attention.escalations.filter((card) => !card.acknowledgedBy);
      return [
        headline(status, attention),
        problems,
        stopped(status).map(stopNotice),
        h("div.cards", { key: "cards" }, attention.approvals.map(approval), untaken.map(escalation)),
        more(attention.moreApprovals, "waiting for approval", "ACK"),
        more(attention.moreEscalations, "escalated", "ESCALATED"),
        taken.length > 0 && section("Acknowledged, still open", parts.incidentRows(taken)),
        section("Latest incidents", parts.incidentRows(latest.items)),
      ];
    },
  };
}

const stopped = (status) => (status.targets ?? []).filter((t) => t.halt || t.lease?.phase === "orphaned");

export function needs(status, attention) {
  const escalated = attention ? attention.escalations.length + attention.moreEscalations : 0;
  return {
    approvals: attention ? attention.approvals.length + attention.moreApprovals : 0,
    escalations: Math.max(0, escalated - (attention?.acknowledged ?? 0)),
    stopped: stopped(status).length,
    problems: parts.problemsOf(status).length,
  };
}

function headline(status, attention) {
  const count = needs(status, attention);
  const total = Object.values(count).reduce((sum, n) => sum + n);
  const open = Object.values(status.openIncidents ?? {}).reduce((sum, n) => sum + n, 0);
  const failing = (status.targets ?? []).filter((target) => target.probe?.fault === "present").length;
  const summary = [
    count.approvals && `${plural(count.approvals, "action")} to decide`,
    count.escalations && `${plural(count.escalations, "incident")} to take over`,
    count.stopped && `${plural(count.stopped, "target")} to resume`,
    count.problems && `${plural(count.problems, "problem")} in Lazarus`,
    status.openIncidents?.HEALING && `${status.openIncidents.HEALING} being healed`,
    failing && `${plural(failing, "probe")} failing`,
    !total && (open ? plural(open, "open incident") : "No incident is open"),
  ];
  return h(`div.headline.${total ? "warn" : open || failing ? "plain" : "good"}`, { key: "headline" },
    h("h1", total ? `${plural(total, "thing")} ${total === 1 ? "needs" : "need"} you` : "Nothing needs you"),
    h("p.quiet", summary.filter(Boolean).join(" · ")));
}

function stopNotice({ name, halt }) {
  const why = halt ? ` is halted by ${halt.reason}.` : " is blocked by a heal that was interrupted.";
  return notice("bad", name, [h("b", name), why, " Nothing touches it until you resume it."], resumeButton(name));
}

function card(tone, incident, aside, did, wants) {
  const title = [h("b", parts.where(incident)), " · ", parts.fault(incident)];
  const reports = [plural(incident.count, "report"), ", the first ", ago(incident.firstSeen)];
  return h(`article.card.panel.${tone}`, { key: incident.id },
    h("div.head", h("h2", h("a", { href: parts.incidentLink(incident.id) }, title)), aside),
    parts.facts(
      ["What broke", [h("p.clamped", incident.message), h("p.quiet.small", reports)]],
      ["Lazarus did", did],
      ["Your part", wants]));
}

const tried = ({ attempts, lastTried }) =>
  lastTried && h("p.clamped", parts.prose(lastTried), attempts > 1 && h("span.quiet", ` (${attempts} attempts in all)`));

function approval(incident) {
  const { action } = incident;
  return card("warn", incident, deadline(action), tried(incident) ?? "Nothing has been touched yet.",
    [h("p", h("b", "Decide. "), `It proposes ${action.type}:`), proposal(action), approvalButtons(action)]);
}

function escalation(incident) {
  const label = h("span.deadline", incident.halts.length ? "Emergency" : "Handed over to you");
  return card("bad", incident, label, tried(incident) ?? "No remedy was applied.",
    [h("p.clamped", h("b", "Take over. "), parts.prose(incident.why ?? "")), incidentButtons(incident, false)]);
}

const more = (count, what, status) =>
  count > 0 && h("p", { key: what }, h("a", { href: parts.listLink({ status }) }, `${parts.number(count)} more ${what}`));

function welcome(status) {
  const address = new URL("ingest", location.href).href;
  const target = status.targets?.[0]?.name;
  const event = `{"message": "Hello, Lazarus", "component": "my-app"}`;
  return h("div.welcome.panel", { key: "welcome" },
    h("h1", "No errors yet"),
    h("p.quiet", "Send the first one, and it appears here within seconds."),
    h("h2", "From the command line"),
    h("pre", `lazarus send "Hello, Lazarus" --component my-app`),
    h("h2", "From anything that speaks HTTP"),
    h("pre", `curl ${address} -H 'Content-Type: application/json' \\\n  -d '${event}'`),
    h("p.quiet.small", "If LAZARUS_INGEST_TOKEN is set, send it as ", h("code", "Authorization: Bearer"), "."),
    h("h2", "Then let it heal something"),
    target
      ? h("p", "An error is healed when its component matches one of ", h("a", { href: "#/targets" }, "your targets"), ".")
      : h("p", "Lazarus touches only the targets that you declare in ", h("code", "lazarus.yaml"), ". There is none yet."));
}
