// Maintenance on many targets: the list, and the dialog that adds to it.

import { call, post } from "../api.js";
import { countdown, fullTime } from "../clock.js";
import { act, asking, field, lengthField, reasonField } from "../controls.js";
import { h } from "../dom.js";
import { badge, facts } from "../parts.js";

const FEW = 10;
const names = (text) => text.split(",").map((name) => name.trim()).filter(Boolean);
const namesField = (label, name) => field(label, h("input", { name, autocomplete: "off", autocapitalize: "none" }));

export const silenceButton = () =>
  asking("Silence", {
    title: "Silence targets",
    text: "They get no remedy and page nobody, except in an emergency. What is still broken afterwards is handled then.",
    fields: () => [
      namesField("Targets, such as web, batch-* or * for all", "target"),
      namesField("Of these teams only (optional)", "team"),
      lengthField("1h"),
      reasonField(),
    ],
    request: ({ target, team, ...rest }) => post("silences", { ...rest, match: { target: names(target), team: names(team) } }),
    done: "The silence is in force.",
  });

export const silenceList = (silences) =>
  silences.length > 0 && h("div.grid", { key: "silences" }, silences.map(silence));

function silence({ id, active, since, until, by, reason, targets, cron, timezone }) {
  const more = targets.length > FEW ? ` and ${targets.length - FEW} more` : "";
  return h("article.card.panel", { key: id },
    h("div.head", h("h2", "Silence"), h("span.badges", active ? badge("warn", "In force") : badge("plain", "Planned"))),
    facts(
      ["Targets", (targets.slice(0, FEW).join(", ") || "None") + more],
      ["Starts", !active && fullTime(since)],
      ["Ends", active ? countdown(until) : fullTime(until)],
      ["Recurs", cron && `${cron} (${timezone})`],
      ["Set by", by],
      ["Reason", reason]),
    !cron && h("div.buttons", act("End silence", () => call("DELETE", `silences/${id}`), "The silence has ended.")));
}
