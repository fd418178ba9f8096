// Every incident, with search, filters and paging.

import { get } from "../api.js";
import { fullTime } from "../clock.js";
import { refresh } from "../controls.js";
import { h } from "../dom.js";
import { choiceField, filterForm, nameField, refusedFilter, searchField } from "../filters.js";
import { incidentRows, listLink, sentence } from "../parts.js";
import { release } from "../screen.js";

const PAGE = 25;
// The server searches in short steps. This many are taken without asking.
const FREE_STEPS = 5;
const PATH = "#/incidents";
const STATUSES = [
  ["OPEN", "Not resolved"], ["ESCALATED", "Escalated"], ["ROLLED_BACK", "Rolled back"],
  ["ACK", "Waiting or acknowledged"], ["HEALING", "Remedy approved"], ["NEW", "Open, no remedy"],
  ["RESOLVED", "Resolved"], ["HEALED", "Healed"], ["UNPROVEN", "Unverified"],
];
const SEVERITIES = ["CRITICAL", "ERROR", "WARN", "INFO", "DEBUG"].map((s) => [s, sentence(s)]);

export function incidentsPage(query) {
  let { after, ...filters } = Object.fromEntries(query);
  // A search of several steps is kept, and not repeated at each update.
  let long = null;
  let steps = FREE_STEPS;

  function restart(chosen) {
    [filters, after, long, steps] = [chosen, null, null, FREE_STEPS];
    refresh();
  }

  function allow(count) {
    steps = count;
    release();
    refresh();
  }

  async function load() {
    if (long && !(long.searchedBackTo && steps > 0)) return long;
    const [asked, sofar] = [filters, long];
    const items = sofar?.items ?? [];
    const step = await get("console/incidents", { ...asked, after: sofar?.next ?? after, limit: PAGE - items.length });
    const found = { ...step, items: [...items, ...step.items] };
    if (found.items.length === PAGE) found.searchedBackTo = null;
    if (asked === filters && sofar === long && (sofar || found.searchedBackTo)) {
      long = found;
      if (found.searchedBackTo && --steps > 0) setTimeout(refresh, 0, true);
    }
    return found;
  }

  const form = () => filterForm(PATH, restart,
    searchField(filters, "Words, a “phrase” or an id"),
    choiceField("Status", "status", filters, STATUSES),
    choiceField("Severity", "severity", filters, SEVERITIES),
    nameField("Target", "target", filters),
    nameField("Component", "component", filters));

  function ending({ items, next, searchedBackTo }) {
    if (searchedBackTo) {
      const going = steps > 0;
      return h("div.notice.plain",
        going
          ? h("button", { onclick: () => allow(0) }, "Stop")
          : h("button", { onclick: () => allow(Infinity) }, "Search further back"),
        h("p", `${going ? "Searching. " : ""}Looked back to ${fullTime(searchedBackTo)}; older incidents may match too.`));
    }
    const filtered = Object.values(filters).some(Boolean);
    const none = after ? "There are no older ones." : filtered ? "No incident matches." : "No incidents yet.";
    return h("div.buttons",
      !items.length && h("p.quiet", none),
      after && h("a.button", { href: listLink(filters) }, "Newest"),
      next && h("a.button", { href: listLink({ ...filters, after: next }) }, "Older"));
  }

  function list(found) {
    if (!found) return h("p.quiet", "Incidents cannot be read while a database is away.");
    if (found instanceof Error) return refusedFilter(PATH, found);
    return [found.items.length > 0 && incidentRows(found.items), ending(found)];
  }

  return {
    title: "Incidents",
    showsRefusals: true,
    load,
    render: (found) => [h("h1", "Incidents"), form(), list(found)],
  };
}
