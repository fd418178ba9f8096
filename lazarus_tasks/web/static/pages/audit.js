// What operators did, newest first.

import { get, withQuery } from "../api.js";
import { ago } from "../clock.js";
import { h } from "../dom.js";
import { incidentLink } from "../parts.js";
import { targetLink } from "../target-parts.js";

const PAGE = 50;

export function auditPage(query) {
  const [after, target] = [query.get("after"), query.get("target")];
  const title = target ? `What operators did to ${target}` : "What operators did";
  const to = (label, cursor) => h("a.button", { key: label, href: withQuery("#/audit", { target, after: cursor }) }, label);
  const list = ({ items, next }) => [
    items.length ? actRows(items) : h("p.quiet", "Nothing is recorded."),
    h("div.buttons", after && to("Newest"), next && to("Older", next)),
  ];
  return {
    title,
    load: () => get("console/audit", { limit: PAGE, after, target }),
    render: (found) => [h("h1", title), found ? list(found) : h("p.quiet", "It cannot be read while MongoDB is away.")],
  };
}

export function actRows(acts) {
  function row({ id, at, actor, verb, about, rest, incidentId, target }) {
    const href = incidentId ? incidentLink(incidentId) : target && targetLink(target);
    return h("li", { key: id }, h("span.quiet", ago(at)),
      h("p", h("b", h("bdi", actor)), ` ${verb} `, href ? h("a", { href }, about) : about, rest));
  }
  return h("ul.journal.panel", acts.map(row));
}
