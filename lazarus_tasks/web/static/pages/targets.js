// Every target, the gravest first: counted, filtered and paged by the server.

import { get, withQuery } from "../api.js";
import { refresh } from "../controls.js";
import { pauseButton } from "../decisions.js";
import { h } from "../dom.js";
import { choiceField, filterForm, refusedFilter, searchField } from "../filters.js";
import { number, plural } from "../parts.js";
import { heading, targetRows } from "../target-parts.js";
import { silenceButton } from "./silences.js";

const PATH = "#/targets";

export function targetsPage(query) {
  let { page, ...filters } = Object.fromEntries(query);

  function apply(chosen) {
    [filters, page] = [chosen, null];
    refresh();
  }

  function form(found, states) {
    const named = (names) => names.map((name) => [name, name]);
    const counted = states.map(({ name, label, count }) => [name, `${label} (${number(count)})`]);
    return filterForm(PATH, apply,
      searchField(filters, "A name, kind, team, host or group"),
      choiceField("State", "state", filters, counted),
      (found.teams.length > 0 || filters.team) && choiceField("Team", "team", filters, named(found.teams)),
      (found.hosts.length > 0 || filters.host) && choiceField("Host", "host", filters, named(found.hosts)));
  }

  function chip({ name, tone, label, count }) {
    const isChosen = name === filters.state;
    const href = withQuery(PATH, { ...filters, state: !isChosen && name });
    return h(`a.chip.${tone}`, { key: name, href, "aria-current": isChosen }, h("b", number(count)), ` ${label}`);
  }

  function pager({ items, page: here, skipped, matching }) {
    const last = skipped + items.length;
    const to = (label, wanted) => h("a.button", { key: label, href: withQuery(PATH, { ...filters, page: wanted }) }, label);
    return items.length < matching && h("div.buttons", { key: "pager" },
      here > 1 && to("Previous", here - 1),
      last < matching && to("Next", here + 1),
      h("p.quiet", `${number(skipped + 1)} to ${number(last)} of ${number(matching)}`));
  }

  function list(found) {
    if (!found) return h("p.quiet", "Targets cannot be read while a database is away.");
    if (found instanceof Error) return refusedFilter(PATH, found);
    if (!found.total) return h("p.quiet", "None is declared. Add one under ", h("code", "targets:"), " in lazarus.yaml.");
    const states = [{ name: "trouble", tone: found.inTrouble ? "warn" : "plain", label: "In trouble", count: found.inTrouble }, ...found.states];
    const share = found.found < found.total ? `${number(found.found)} of ` : "";
    return [
      h("p.tally", h("b", `${share}${plural(found.total, "target")}`), `, ${found.inTrouble ? number(found.inTrouble) : "none"} in trouble`),
      form(found, states),
      h("nav.chips", { "aria-label": "States" }, states.map(chip)),
      found.items.length ? targetRows(found.items) : h("p.quiet", "No target matches."),
      pager(found),
    ];
  }

  return {
    title: "Targets",
    showsRefusals: true,
    load: () => get("console/targets", { ...filters, page }),
    render: (found, { status }) => [
      heading("Targets", found && [silenceButton(), !status.paused && pauseButton()]),
      list(found),
      status.unmatchedComponents?.length > 0 && h("p.quiet.small", { key: "unmatched" },
        `These report errors and match no target: ${status.unmatchedComponents.join(", ")}.`),
    ],
  };
}
