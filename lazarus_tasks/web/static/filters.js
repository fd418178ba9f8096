// A form of filters that applies itself as you type, and keeps them in the address.

import { withQuery } from "./api.js";
import { field } from "./controls.js";
import { h } from "./dom.js";

const TYPING = 250;
let typing;

export function filterForm(path, apply, ...fields) {
  function send(form) {
    clearTimeout(typing);
    if (!form.isConnected) return;
    const filters = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
    history.replaceState(history.state, "", withQuery(path, filters));
    apply(filters);
  }
  function oninput({ currentTarget }) {
    clearTimeout(typing);
    typing = setTimeout(send, TYPING, currentTarget);
  }
  function onsubmit(event) {
    event.preventDefault();
    send(event.target);
  }
  return h("form.filters", { key: "filters", role: "search", oninput, onsubmit }, fields);
}

const TYPED = { autocomplete: "off", autocapitalize: "none", dir: "auto", maxlength: 200 };

export const searchField = (filters, placeholder) =>
  field("Search", h("input", { ...TYPED, type: "search", name: "q", value: filters.q, placeholder }));

export const nameField = (label, name, filters) =>
  field(label, h("input", { ...TYPED, name, value: filters[name], maxlength: 256, placeholder: "Exact name" }));

/** Each option is [value, label]. A value from the address that is not among them is shown too. */
export function choiceField(label, name, filters, options) {
  const chosen = filters[name] ?? "";
  const all = [["", "Any"], ...options];
  if (!all.some(([value]) => value === chosen)) all.push([chosen, chosen]);
  const control = field(label, h("select", { name }, all.map(([value, text]) =>
    h("option", { key: value, value, selected: value === chosen }, text))));
  control.dataset.key = name;
  return control;
}

/** In place of a list whose filters the server refused. */
export const refusedFilter = (path, error) =>
  h("div.notice.warn", { key: "refused" },
    h("p", `A filter in this address cannot be used. ${error.message}.`),
    h("a.button", { href: path }, "Clear the filters"));
