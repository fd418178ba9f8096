// Small pieces that several pages show.

import { withQuery } from "./api.js";
import { ago, now } from "./clock.js";
import { h } from "./dom.js";

export const number = (count) => count.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (name) => name[0].toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");
export const badge = (tone, text) => h(`span.badge.${tone}`, text);
export const incidentLink = (id) => `#/incidents/${encodeURIComponent(id)}`;
export const listLink = (filters) => withQuery("#/incidents", filters);
export const section = (title, ...content) => h("section", { key: title }, h("h2", title), content);
export const facts = (...pairs) =>
  h("dl", pairs.map(([name, value]) => (value ? h("div", { key: name }, h("dt", name), h("dd", value)) : null)));

export const state = ({ standing }) => standing && badge(standing.tone, standing.label);

export function where({ target, component, instance, environment }) {
  const name = target ?? (instance ? `${component}/${instance}` : component);
  return environment ? `${name} (${environment})` : name;
}

export const fault = ({ type }) => (type === "unknown" ? "Unrecognised error" : sentence(type));

/** Reports a minute, over the hour that ends now or, once it is resolved, with the last report. */
export function sparkline({ activity, status }) {
  const last = activity.at(-1)?.[0] ?? 0;
  const minute = Math.floor(now() / 60_000);
  const end = status === "RESOLVED" ? last : Math.max(last, minute);
  const shown = activity.filter(([at]) => at > end - 60);
  const peak = Math.max(0, ...shown.map(([, count]) => count));
  const label = `Reports over an hour, at most ${number(peak)} a minute`;
  const bars = shown.map(([at, count]) => {
    const height = Math.max(2, (20 * count) / Math.max(peak, 5));
    return h("rect", { x: (at - end + 59) * 2, y: 21 - height, width: 2.4, height });
  });
  const shape = { viewBox: "0 0 120 22", preserveAspectRatio: "none", role: "img", "aria-label": label };
  return h("svg.spark", shape, h("rect.base", { y: 21, width: 120, height: 1 }), bars);
}

export function incidentRows(incidents) {
  const row = (incident) =>
    h("a.row", { href: incidentLink(incident.id) },
      h("span.state", state(incident)),
      h("span.what",
        h("span", h("b", where(incident)), " ", h("span.quiet", fault(incident)),
          incident.severity === "CRITICAL" && h("span.critical", " · critical")),
        h("span.line", incident.message)),
      sparkline(incident),
      h("span.when", h("span", plural(incident.count, "report")), ago(incident.lastSeen)));
  return h("ul.rows.panel", incidents.map((incident) => h("li", { key: incident.id }, row(incident))));
}

/** A sentence of Lazarus's own, which puts commands between backticks. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? h("code", part) : part));

/** Text exactly as it is. The lines of a diff are coloured. */
export function verbatim(text) {
  if (!/^@@ /m.test(text)) return h("pre", text);
  const tones = { "+": ".added", "-": ".removed", "@": ".quiet" };
  const lines = text.split("\n");
  // The two lines above a hunk that name the files are no change.
  const isName = (n) => lines[n].startsWith("--- ") && lines[n + 1]?.startsWith("+++ ");
  const tone = (line, n) => (isName(n) || (n > 0 && isName(n - 1)) ? ".quiet" : tones[line[0]] ?? "");
  return h("pre", lines.map((line, n) => h(`span${tone(line, n)}`, `${line}\n`)));
}

export const plan = (steps) =>
  h("div.plan", steps.map((step, n) => verbatim(steps.length > 1 ? `${n + 1}. ${step}` : step)));

export const folded = (title, ...content) => h("details", { key: title }, h("summary", title), content);

export function problemsOf({ problems, configProblem, failingChannels = [] }) {
  const unsent = failingChannels.map(({ waiting, error }) => `${plural(waiting, "notice")} cannot be delivered. ${error}`);
  return [...problems, configProblem, ...unsent].filter(Boolean);
}

export const notice = (tone, key, text, ...buttons) =>
  h(`div.notice.${tone}`, { key }, h("p", text), buttons);
