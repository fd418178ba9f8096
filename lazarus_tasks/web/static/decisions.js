// What a person can decide about an action or an incident.

import { get, post } from "./api.js";
import { countdown, now } from "./clock.js";
import { act, ask, asking, button, field, lengthField, reasonField } from "./controls.js";
import { h } from "./dom.js";
import { plan, sentence } from "./parts.js";
import { say } from "./screen.js";

export function deadline({ autoApproveAt, dueAt }) {
  if (autoApproveAt) return h("span.deadline", "Runs by itself ", countdown(autoApproveAt));
  if (dueAt) return h("span.deadline", "Delayed. Asks again ", countdown(dueAt));
  return h("span.deadline", "Waits for your approval");
}

export function proposal(action) {
  const chosen = Object.entries(action.parameters).map(([name, value]) => `${name}=${value}`);
  return [
    plan(action.plan),
    action.diff && plan([action.diff]),
    chosen.length > 0 && h("p", "With ", h("code", chosen.join(", "))),
    h("p.quiet.small", `Why it asks: ${action.reasons.join("; ")}`),
  ];
}

export function approvalButtons(action) {
  const path = `actions/${action.id}`;
  const name = `${sentence(action.type)} on ${action.target}`;
  return h("div.buttons", { key: action.id },
    act("Approve", () => post(`${path}/approve`), `Approved: ${name}.`, ".primary"),
    act("Reject", () => post(`${path}/reject`), `Rejected: ${name}. The incident is yours now.`),
    button("Modify", () => modify(action).catch((error) => say(error.message, true))),
    asking("Delay", {
      title: `Delay: ${name}`,
      text: [deadline(action), ". A delay approves nothing."],
      fields: () => lengthField("10m"),
      request: (form) => post(`${path}/delay`, form),
      done: `Delayed: ${name}.`,
    }));
}

async function modify(action) {
  const { items } = await get(`console/actions/${action.id}/choices`);
  const title = `Modify the remedy for ${action.target}`;
  const isCurrent = (choice) => choice.rung === action.rung + 1;
  if (items.every((choice) => isCurrent(choice) && !Object.keys(choice.parameters).length)) {
    const text = "The configuration declares no other rung and no parameter for this fault.";
    return ask({ title, body: h("p", text) });
  }
  const parameter = (choice, name, values) =>
    field(name, h("select", { name: `${choice.rung}:${name}` }, values.map((value) =>
      h("option", { value, selected: isCurrent(choice) && action.parameters[name] === value }, value))));
  const option = (choice) =>
    h("div.choice",
      h("label",
        h("input", { type: "radio", name: "rung", value: choice.rung, required: true, checked: isCurrent(choice) }),
        ` Rung ${choice.rung}: ${sentence(choice.name)}${isCurrent(choice) ? " (proposed)" : ""}`),
      plan(choice.plan),
      Object.entries(choice.parameters).map(([name, values]) => parameter(choice, name, values)));
  function request(form) {
    const rung = Number(form.rung);
    const names = Object.keys(items[rung - 1].parameters);
    const parameters = Object.fromEntries(names.map((name) => [name, form[`${rung}:${name}`]]));
    return post(`actions/${action.id}/modify`, { rung, parameters });
  }
  const text = h("p.quiet", deadline(action), action.autoApproveAt ? ". The new plan gets a countdown of its own, which ends no sooner than any delay." : ". The new plan needs an approval of its own.");
  ask({ title, body: [text, items.map(option)], confirm: "Propose this", request, done: "The plan is replaced." });
}

export const isMuted = ({ mutedUntil }) => Date.parse(mutedUntil) > now();

export function incidentButtons(incident, hasLiveRemedy) {
  const path = `incidents/${incident.id}`;
  const open = incident.status !== "RESOLVED";
  const urgent = incident.status === "ESCALATED";
  return h("div.buttons", { key: incident.id },
    open && !incident.acknowledgedBy &&
      act("Acknowledge", () => post(`${path}/acknowledge`), "Acknowledged. Reminders stop.", urgent ? ".primary" : ""),
    open && !hasLiveRemedy && incident.ladder.length > 1 && asking("Retry", {
      title: "Start the ladder again",
      text: `Lazarus tries ${incident.ladder.slice(0, -1).map(sentence).join(", then ")}, under the usual safety rules.`,
      request: () => post(`${path}/retry`),
      done: "The ladder starts again.",
    }),
    open && asking("Resolve", {
      title: "Resolve this incident",
      text: "A remedy that has not started is withdrawn. A new report opens a new incident.",
      fields: reasonField,
      request: (form) => post(`${path}/resolve`, form),
      done: "Resolved.",
    }),
    isMuted(incident)
      ? act("Unmute", () => post(`${path}/mute`, { for: 0 }), "No longer muted.")
      : asking("Mute", {
        title: "Mute this fault",
        text: "Its notifications stop, except emergencies. Healing goes on.",
        fields: () => lengthField("1h"),
        request: (form) => post(`${path}/mute`, form),
        done: "Muted.",
      }));
}

export const resumeButton = (target) =>
  asking("Resume", {
    title: `Resume ${target}`,
    text: "This lifts its halt, any hold now in force, and an interrupted heal’s lease. Remedies that wait will run.",
    request: () => post("resume", { target }),
    done: `${target} is resumed.`,
  });
