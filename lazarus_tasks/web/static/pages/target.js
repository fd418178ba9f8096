// One target: its state and why, its checks over time, what holds it, its neighbours and its history.

import { call, get, withQuery } from "../api.js";
import { checks } from "../checks.js";
import { ago, clockTime, countdown, now, spell } from "../clock.js";
import { act } from "../controls.js";
import { holdButton, resetButton, resumeButton } from "../decisions.js";
import { h } from "../dom.js";
import { badge, facts, folded, incidentLink, incidentRows, listLink, number, prose, section, sentence } from "../parts.js";
import { stoppedBy, targetLink, targetRows } from "../target-parts.js";
import { actRows } from "./audit.js";
import { silenceButton } from "./silences.js";

const FEW = 5;
const MANY = 200;

export function targetPage(name, query) {
  const period = query.get("period") ?? "1h";
  return {
    title: name,
    load: () => Promise.all([
      get("console/target", { name, period }),
      get("console/incidents", { target: name, limit: FEW }),
      get("console/audit", { target: name, limit: FEW }),
    ]),
    render(found) {
      if (!found) return [h("h1", name), h("p.quiet", "It cannot be read while a database is away.")];
      const [target, incidents, acts] = found;
      return [
        h("div.title.spread", h("h1", name), buttons(target)),
        h("ul.marks.panel", { "aria-label": "State" }, target.marks.map(mark)),
        h("div.columns",
          h("div", checks(target, period)),
          h("div", section("About it", about(target)), stops(target))),
        neighbours("It depends on", target.dependsOn),
        neighbours("These depend on it", target.dependents),
        neighbours("Instances", target.instances),
        section("Incidents", history(name, incidents)),
        acts.items.length > 0 && section("What operators did", actRows(acts.items),
          acts.next && h("p", h("a", { href: withQuery("#/audit", { target: name }) }, "All of it"))),
      ];
    },
  };
}

const mark = ({ name, tone, label, text }) => h("li", { key: name }, h("span", badge(tone, label)), h("p", prose(text)));
const link = (name) => h("a", { href: targetLink(name) }, name);

function buttons({ name, halt, lease }) {
  const isStopped = Boolean(halt) || lease?.phase === "orphaned";
  return h("div.buttons", isStopped && resumeButton(name), holdButton(name), silenceButton(name), resetButton(name));
}

function about({ kind, parent, host, team, group, breakers, budget, demoted }) {
  const tripped = Object.entries(breakers).filter(([, state]) => state !== "CLOSED");
  const sharing = (filter) => h("a", { href: withQuery("#/targets", filter) }, Object.values(filter));
  return h("div.panel.padded", facts(
    ["Kind", kind],
    ["Instance of", parent && link(parent)],
    ["Host", host && sharing({ host })],
    ["Team", team && sharing({ team })],
    ["Group", group],
    ["Budget", `${budget.used} of ${budget.max} remedies used in ${spell(budget.perSeconds * 1000)}`],
    ["Breakers", tripped.length ? tripped.map(([action, state]) => h("p", `${sentence(state)} for ${action}`)) : "Closed"],
    ["Demoted", demoted.join("; ")]));
}

function stops({ name, parent, halt, parentHalt, holds, silences }) {
  const halted = (stop, owner) => stop && h("li", { key: `halt ${owner}` },
    h("p", h("b", "Halt"), owner !== name && [" of ", link(owner)], " by ", h("a", { href: incidentLink(stop.reason.replace("incident ", "")) }, "an emergency")),
    h("p.quiet.small", "Began ", ago(stop.since)));
  function hold(stop) {
    const planned = Date.parse(stop.since) > now();
    const path = withQuery(`holds/${stop.id}`, { target: stop.target });
    return h("li", { key: stop.id },
      h("p", h("b", planned ? "Planned hold" : "Hold"), stop.target !== name && [" on ", link(stop.target)], ` ${stoppedBy(stop)}`),
      h("p.quiet.small", planned && `Starts ${clockTime(stop.since)}. `, "Ends ", countdown(stop.until)),
      stop.target === name && act(planned ? "Cancel hold" : "End hold", () => call("DELETE", path), "That hold has ended."));
  }
  const silence = (stop) => h("li", { key: stop.id },
    h("p", h("a", { href: "#/silences" }, h("b", "Silence")), ` ${stoppedBy(stop.cron ? { ...stop, by: "schedule" } : stop)}`),
    h("p.quiet.small", "Ends ", countdown(stop.until)));
  const items = [halted(halt, name), halted(parentHalt, parent), ...holds.map(hold), ...silences.map(silence)].filter(Boolean);
  return items.length > 0 && section("What holds it", h("ul.stops.panel", items));
}

function neighbours(title, targets) {
  const [first, rest, unshown] = [targets.slice(0, FEW), targets.slice(FEW, MANY), targets.length - MANY];
  return targets.length > 0 && section(title, targetRows(first),
    rest.length > 0 && folded(`${number(targets.length - FEW)} more`, targetRows(rest),
      unshown > 0 && h("p.quiet", `The last ${number(unshown)} are left out. None is in a graver state than these.`)));
}

function history(name, { items, next }) {
  return [
    items.length > 0 && incidentRows(items),
    next ? h("p", h("a", { href: listLink({ target: name }) }, "All its incidents")) : !items.length && h("p.quiet", "None is on record."),
  ];
}
