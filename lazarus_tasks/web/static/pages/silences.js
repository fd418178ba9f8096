// Maintenance on many targets: the list, and the dialog that adds to it.

import { call, get, post } from "../api.js";
import { countdown, fullTime } from "../clock.js";
import { act, asking, field, lengthField, reasonField } from "../controls.js";
import { h } from "../dom.js";
import { badge, facts, number, plural } from "../parts.js";
import { heading, targetLink } from "../target-parts.js";

const FEW = 8;
const TYPING = 200;
const KEYS = { target: "Targets, such as web, batch-* or * for all", team: "Teams", host: "Hosts", group: "Groups" };
const names = (text) => text.split(",").map((name) => name.trim()).filter(Boolean);
const matchOf = (form) => Object.fromEntries(Object.keys(KEYS).map((key) => [key, names(form[key])]));
const andMore = (targets) => (targets.length > FEW ? ` and ${number(targets.length - FEW)} more` : "");

export const silencesPage = () => ({
  title: "Silences",
  load: () => get("silences"),
  render: (found) => [heading("Silences", found && silenceButton()), list(found)],
});

function list(found) {
  if (!found) return h("p.quiet", "Silences cannot be read while a database is away.");
  if (!found.items.length) return h("p.quiet", "None is in force or planned.");
  return h("div.grid", found.items.map(silence));
}

export const silenceButton = (target = "") =>
  asking("Silence", {
    title: "Silence targets",
    text: "They get no remedy and page nobody, except in an emergency. What is still broken afterwards is handled then.",
    fields: () => [
      scopeFields(target),
      field("From when, if not at once", h("input", { name: "from", type: "datetime-local" })),
      lengthField("1h"),
      reasonField(),
    ],
    request: (form) => post("silences", {
      match: matchOf(form), for: form.for, reason: form.reason, from: form.from ? new Date(form.from).toISOString() : null,
    }),
    done: "The silence is set.",
  });

/** Beneath them, the server says which targets they cover. */
function scopeFields(target) {
  const inputs = Object.keys(KEYS).map((name) =>
    h("input", { name, value: name === "target" && target, autocomplete: "off", autocapitalize: "none" }));
  const covers = h("p.covers", { "aria-live": "polite" });
  let typing, turn = 0;
  async function preview() {
    const mine = turn;
    const match = matchOf(Object.fromEntries(inputs.map(({ name, value }) => [name, value])));
    const said = await post("console/silences/preview", match).then(coverage, (error) => error.message);
    if (mine === turn) covers.textContent = said;
  }
  function oninput() {
    turn += 1;
    covers.textContent = "Counting…";
    clearTimeout(typing);
    typing = setTimeout(preview, TYPING);
  }
  preview();
  const [first, ...narrower] = inputs.map((input) => field(KEYS[input.name], input));
  return h("div.scope", { oninput }, first, h("div.narrower", narrower), covers);
}

const coverage = ({ targets, total }) =>
  targets.length
    ? `It covers ${number(targets.length)} of ${plural(total, "target")}: ${targets.slice(0, FEW).join(", ")}${andMore(targets)}.`
    : "It covers no target. A target must fit each field that you fill in.";

function silence({ id, active, since, until, by, reason, match, targets, cron, timezone }) {
  const scope = Object.entries(match).map(([key, patterns]) => `${key} ${patterns.join(", ")}`).join(" and ");
  const links = targets.slice(0, FEW).map((name, n) => [n > 0 && ", ", h("a", { href: targetLink(name) }, name)]);
  return h("article.card.panel", { key: id },
    h("div.head", h("h2", h("b", scope[0].toUpperCase(), scope.slice(1))), active ? badge("muted", "In force") : badge("plain", "Planned")),
    facts(
      ["Covers", targets.length ? [links, andMore(targets)] : "No target"],
      ["Starts", !active && fullTime(since)],
      ["Ends", active ? countdown(until) : fullTime(until)],
      ["Recurs", cron && [h("code", cron), ` (${timezone})`]],
      [cron ? "Set in" : "Set by", by.split(/(?<=[/.])/).map((part) => [part, h("wbr")])],
      ["Reason", reason]),
    !cron && h("div.buttons", act(active ? "End silence" : "Cancel silence", () => call("DELETE", `silences/${id}`), "The silence has ended.")));
}
