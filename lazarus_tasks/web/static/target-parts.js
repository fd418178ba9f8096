// What the pages about targets, hosts and silences share.

import { h } from "./dom.js";
import { badge, prose } from "./parts.js";

const TABS = ["Targets", "Hosts", "Silences"];

export const targetLink = (name) => `#/targets/${encodeURIComponent(name)}`;
export const markBadges = (marks) => h("span.badges", marks.map(({ tone, label }) => badge(tone, label)));
export const stoppedBy = ({ by, reason }) => `by ${by}${reason ? `: ${reason}` : ""}`;

export const heading = (title, ...buttons) => [
  h("div.title.spread.heading", { key: "title" }, h("h1", title), h("div.buttons", buttons)),
  h("nav.tabs", { "aria-label": "Lists" }, TABS.map((name) =>
    h("a", { href: `#/${name.toLowerCase()}`, "aria-current": name === title && "page" }, name))),
];

export function targetRows(targets) {
  const row = ({ name, kind, host, team, marks }) =>
    h("li", { key: name }, h("a.row.target", { href: targetLink(name) },
      h("span.what", h("b", name), h("span.quiet.small", [kind, team, host].filter(Boolean).join(" · "))),
      h("span.line", prose(marks[0].text)),
      markBadges(marks)));
  return h("ul.rows.panel", targets.map(row));
}
