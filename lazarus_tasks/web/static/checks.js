// A target's probe, heartbeat and limits: what they say now, and what they said over time.

import { bars, strip } from "./chart.js";
import { ago, clockTime, countdown, now, spell } from "./clock.js";
import { h } from "./dom.js";
import { badge, folded, prose } from "./parts.js";
import { targetLink } from "./target-parts.js";

const PERIODS = [["1h", "1 hour"], ["24h", "24 hours"]];
const SPANS = { gone: ["strong", "Passed"], present: ["over", "Failed"], "cannot tell": ["unsure", "Could not tell"] };
const LIMITS = {
  memory: "Memory", cpu: "CPU", openFiles: "Open files", disk: "Disk",
  certificate: "Certificate", fileAge: "File age", queue: "Queue",
};
const CHANGES = 20;
const minute = (at) => new Date(at).toLocaleString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const percent = (level) => `${Math.round(level * 100)}%`;

export function checks(target, period) {
  const limits = Object.entries(target.limits).map(([name, measure]) => limit(name, measure, target));
  const cards = [probe(target), heartbeat(target), ...limits].filter(Boolean);
  const tabs = h("nav.tabs", { "aria-label": "Period" }, PERIODS.map(([key, label]) =>
    h("a", { href: `${targetLink(target.name)}?period=${key}`, "aria-current": key === period }, label)));
  return h("section", { key: "checks" },
    h("div.title.spread", h("h2", "Checks"), (target.probe || limits.length > 0) && tabs),
    cards.length ? cards : h("p.panel.padded.quiet",
      target.each ? "Instances are not watched. Lazarus learns of their faults from reports." : ["It has none. Give it a ", h("code", "probe"), " with ", h("code", "watch"), ", or a ", h("code", "heartbeat"), "."]));
}

const card = (title, verdict, ...content) =>
  h("article.card.panel", { key: title }, h("div.head", h("h3", title), verdict), content);

function verdict(reading, good, bad) {
  if (!reading) return badge("warn", "Not checked yet");
  if (reading.stale) return badge("warn", "Stale");
  return badge(...{ gone: ["good", good], present: ["bad", bad], "cannot tell": ["warn", "Cannot tell"] }[reading.fault]);
}

const said = (reading, ...more) =>
  reading && h("div", h("p", prose(reading.evidence)), h("p.quiet.small", "Noted ", ago(reading.at), more));

function probe({ probe: reading, watchSeconds, lastProbe, probeHistory, period }) {
  if (!watchSeconds) return lastProbe && card("Probe", badge("plain", "Only when needed"), said(lastProbe));
  const [start, end] = [period.since, period.until].map(Date.parse);
  const share = (at) => (Date.parse(at) - start) / (end - start);
  const change = ({ fault, since, until, evidence }) =>
    h("li", { key: until === period.until ? "latest" : until }, h("span.quiet", clockTime(since)),
      h("p", h("b", SPANS[fault][1]), ` for ${spell(Date.parse(until) - Date.parse(since))}`, evidence && [": ", prose(evidence)]));
  return card("Probe", verdict(reading, "Passes", "Fails"), said(reading, `. It runs every ${spell(watchSeconds * 1000)}.`),
    reading && strip({
      name: "The probe over time",
      series: [...Object.values(SPANS), ["none", "No reading"]],
      labels: [minute(start), minute((start + end) / 2), "Now"],
      spans: probeHistory.map(({ fault, since, until }) => ({
        style: SPANS[fault][0], from: share(since), to: share(until),
        title: `${SPANS[fault][1]} from ${clockTime(since)} to ${clockTime(until)}`,
      })),
    }),
    probeHistory.length > 1 && folded("Latest changes", h("ul.journal", probeHistory.slice(-CHANGES).toReversed().map(change))));
}

function heartbeat({ heartbeat: expected, lastHeartbeat }) {
  if (!expected) return null;
  const { everySeconds, cron, timezone, overdueAt, missed } = expected;
  const state = missed ? badge("bad", "Missed") : lastHeartbeat ? badge("good", "On time") : badge("warn", "None yet");
  return card("Heartbeat", state, h("div",
    h("p", "One is expected ", cron ? ["at ", h("code", cron), ` (${timezone})`] : `every ${spell(everySeconds * 1000)}`, "."),
    lastHeartbeat && h("p.quiet.small", "The last came ", ago(lastHeartbeat), ".",
      Date.parse(overdueAt) > now() && [" The next is overdue ", countdown(overdueAt), "."])));
}

function limit(name, measure, { limitHistory }) {
  const levels = limitHistory.map(({ peaks }) => peaks[name]);
  const top = levels.some((level) => level > 1) ? 2 : 1;
  const column = (level, n) => ({
    label: minute(limitHistory[n].at),
    title: `${minute(limitHistory[n].at)}: ${level === undefined ? "not measured" : `at most ${percent(level)} of the limit`}`,
    values: level === undefined ? [] : level > 1 ? [Math.min(level / top, 1), 0] : [0, Math.max(level / top, 0.001)],
  });
  return card(LIMITS[name] ?? name, verdict(measure, "Within its limit", "Over its limit"), said(measure),
    levels.some((level) => level !== undefined) && bars({
      name: `${LIMITS[name] ?? name} over time`,
      series: [["over", "Over it"], ["strong", "Peak, within the limit"]],
      scale: (fraction) => (fraction * top === 1 ? "Limit" : percent(fraction * top)),
      columns: levels.map(column),
    }));
}
