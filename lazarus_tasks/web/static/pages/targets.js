// What Lazarus may touch, and what holds it back.

import { call, post, withQuery } from "../api.js";
import { ago, countdown, fullTime, now, spell } from "../clock.js";
import { act, asking, lengthField, reasonField } from "../controls.js";
import { resumeButton } from "../decisions.js";
import { h } from "../dom.js";
import { badge, facts, listLink, prose, sentence } from "../parts.js";
import { silenceButton, silenceList } from "./silences.js";

const HEALTH = { gone: ["good", "Healthy"], present: ["bad", "Failing"], "cannot tell": ["warn", "Cannot tell"] };

export function targetsPage() {
  return {
    title: "Targets",
    render(_, { status, attention }) {
      if (!status.targets) return h("h1", "Targets cannot be read now");
      const escalated = new Set(attention?.escalations.map((incident) => incident.target));
      const troubledFirst = status.targets
        .map((t) => ({ ...t, escalated: escalated.has(t.name) }))
        .sort((a, b) => isTroubled(b) - isTroubled(a));
      return [
        h("div.title.spread", h("h1", "Targets"), h("div.buttons", silenceButton(), !status.paused && pauseButton())),
        silenceList(status.silences),
        !status.targets.length && h("p.quiet", "None is declared. Add one under ", h("code", "targets:"), " in lazarus.yaml."),
        h("div.grid", troubledFirst.map(target)),
        status.unmatchedComponents.length > 0 && h("p.quiet", { key: "unmatched" },
          `These report errors and match no target: ${status.unmatchedComponents.join(", ")}.`),
      ];
    },
  };
}

const tripped = ({ breakers }) => Object.entries(breakers).filter(([, state]) => state !== "CLOSED");
const isSpent = ({ budget }) => budget.used >= budget.max;
const isTroubled = (t) =>
  Boolean(t.halt || t.escalated || !t.hasWorker || t.probe?.fault === "present" || tripped(t).length || isSpent(t));

const pauseButton = () =>
  asking("Pause all healing", {
    title: "Pause all healing",
    text: "No remedy starts until someone resumes. Errors are still taken in, and people are still told.",
    fields: reasonField,
    request: (form) => post("pause", form),
    done: "Healing is paused.",
  });

export const stoppedBy = ({ by, reason }) => `by ${by}${reason ? `: ${reason}` : ""}`;

function hold(name, stop) {
  const future = Date.parse(stop.since) > now();
  const path = withQuery(`holds/${stop.id}`, { target: name });
  return h("div", { key: stop.id },
    h("p", future && `From ${fullTime(stop.since)}. `, "Ends ", countdown(stop.until), `, ${stoppedBy(stop)}`),
    future && act("Cancel hold", () => call("DELETE", path), "The hold is cancelled."));
}

function target(t) {
  const { name, probe, budget } = t;
  const onHold = t.holds.some((stop) => Date.parse(stop.since) <= now());
  const orphaned = t.lease?.phase === "orphaned";
  const breakers = tripped(t).map(([action, state]) => h("p.critical", `${sentence(state)} for ${action}`));
  return h("article.card.panel", { key: name },
    h("div.head",
      h("h2", h("a", { href: listLink({ target: name }) }, h("b", name))),
      h("span.badges",
        t.halt && badge("bad", "Halted"),
        t.escalated && badge("bad", "Escalated"),
        onHold && badge("warn", "On hold"),
        t.silences.length > 0 && badge("warn", "Silenced"),
        t.lease && (orphaned ? badge("bad", "Heal interrupted") : badge("busy", "Healing")),
        !t.hasWorker && badge("bad", "No worker"),
        t.mode === "observe" && badge("plain", "Observed only"),
        badge(...(HEALTH[probe?.fault] ?? ["plain", "Not watched"])))),
    facts(
      ["Kind", t.host ? `${t.kind} on ${t.host}` : t.kind],
      ["Probe", probe && [h("p.clamped", prose(probe.evidence)), h("p.quiet.small", ago(probe.at))]],
      ["Heartbeat", t.lastHeartbeat && ago(t.lastHeartbeat)],
      ["Breaker", breakers.length ? breakers : "Closed"],
      ["Budget", h(isSpent(t) ? "p.critical" : "p", `${budget.used} of ${budget.max} remedies used in ${spell(budget.perSeconds * 1000)}`)],
      ["Demoted", t.demoted.join("; ")],
      ["Halt", t.halt && [ago(t.halt.since), `, ${stoppedBy(t.halt)}`]],
      ["Hold", t.holds.length > 0 && t.holds.map((stop) => hold(name, stop))]),
    h("div.buttons",
      asking("Hold", {
        title: `Hold ${name}`,
        text: "No remedy touches it meanwhile, as during a deploy.",
        fields: () => [lengthField("30m"), reasonField()],
        request: (form) => post("holds", { ...form, target: name }),
        done: `${name} is on hold.`,
      }),
      asking("Reset", {
        title: `Reset ${name}`,
        text: "This closes its breakers, restores its budget and forgets its failed remedies.",
        request: () => post("reset", { target: name }),
        done: `${name} is reset.`,
      }),
      Boolean(t.halt || onHold || orphaned) && resumeButton(name)));
}
