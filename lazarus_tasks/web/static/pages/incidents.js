// Every incident, with search, filters and paging.

import { get } from "../api.js";
import { fullTime } from "../clock.js";
import { field, refresh } from "../controls.js";
import { h } from "../dom.js";
import { incidentRows, listLink, sentence } from "../parts.js";
import { release } from "../screen.js";

const PAGE = 25;
// The server searches in short steps. This many are taken without asking.
const FREE_STEPS = 5;
const TYPING = 250;
const STATUSES = [
  ["", "Any"], ["OPEN", "Not resolved"], ["ESCALATED", "Escalated"], ["ACK", "Waiting or acknowledged"],
  ["HEALING", "Healing"], ["NEW", "Open, no remedy"], ["RESOLVED", "Resolved"],
];
const SEVERITIES = [["", "Any"], ...["CRITICAL", "ERROR", "WARN", "INFO", "DEBUG"].map((s) => [s, sentence(s)])];

export function incidentsPage(query) {
  let { after, ...filters } = Object.fromEntries(query);
  // A search of several steps is kept, and not repeated at each update.
  let long = null;
  let steps = FREE_STEPS;
  let typing;

  function restart(form) {
    clearTimeout(typing);
    if (!form.isConnected) return;
    filters = Object.fromEntries(new FormData(form));
    [after, long, steps] = [null, null, FREE_STEPS];
    history.replaceState(null, "", listLink(filters));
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

  function form(targets) {
    const select = (name, options) =>
      h("select", { name }, options.map(([value, label]) =>
        h("option", { key: value, value, selected: value === filters[name] }, label)));
    const names = [...new Set([...targets.map((target) => target.name), filters.target])].filter(Boolean);
    function oninput({ currentTarget }) {
      clearTimeout(typing);
      typing = setTimeout(restart, TYPING, currentTarget);
    }
    function onsubmit(event) {
      event.preventDefault();
      restart(event.target);
    }
    const placeholder = "Words in the message, a name or an id";
    return h("form.filters", { role: "search", oninput, onsubmit },
      field("Search", h("input", { type: "search", name: "q", value: filters.q, maxlength: 200, placeholder, autocomplete: "off" })),
      field("Status", select("status", STATUSES)),
      field("Severity", select("severity", SEVERITIES)),
      field("Target", select("target", [["", "Any"], ...names.map((name) => [name, name])])),
      field("Component", h("input", { name: "component", value: filters.component, maxlength: 256, placeholder: "Exact name", autocapitalize: "none" })));
  }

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

  return {
    title: "Incidents",
    load,
    render: (found, { status }) => [
      h("h1", "Incidents"),
      form(status.targets ?? []),
      found?.items.length > 0 && incidentRows(found.items),
      found && ending(found),
    ],
  };
}
