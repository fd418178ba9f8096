// What a person can decide. What each act would do is the server's to say.

import { get, post, withQuery } from "./api.js";
import { countdown } from "./clock.js";
import { act, field, foretold, lengthField, previewing, reasonField } from "./controls.js";
import { h } from "./dom.js";
import { sentence, where } from "./parts.js";

/** A type of action is in capitals, and a name that the operator gave stays as it is. */
export const stepName = (name) => name.replace(/\b[A-Z]+(_[A-Z]+)*\b/g, (type) => (type.length > 3 ? sentence(type) : type));
const nameOf = (action) => `${stepName(action.title)}${action.plan?.length > 1 ? " and more" : ""} on ${action.target}`;

export function deadline({ autoApproveAt, dueAt }) {
  if (autoApproveAt) return h("span.deadline", "Approves itself ", countdown(autoApproveAt));
  return dueAt && h("span.deadline", "Asks again ", countdown(dueAt));
}

export function proposal(action) {
  const path = `actions/${action.id}`;
  const name = nameOf(action);
  const approve = () => post(withQuery(`${path}/approve`, { expect: action.approval.digest }));
  return [
    h("p", h("b", "Decide: "), name),
    foretold(action.approval),
    h("p.quiet.small", `Why it asks: ${action.reasons.join("; ")}`),
    h("div.buttons", { key: action.id },
      act("Approve", approve, `Approved: ${name}.`, ".primary"),
      act("Reject", () => post(`${path}/reject`), `Rejected: ${name}. The outage is yours now.`),
      modifyButton(action),
      previewing("Delay", {
        title: `Delay: ${name}`,
        fields: () => [lengthField("10m"), h("p.quiet", deadline(action))],
        path: `${path}/delay`,
        done: `Delayed: ${name}.`,
      })),
  ];
}

function modifyButton(action) {
  const isCurrent = (choice) => choice.rung === action.rung + 1;
  const parameter = (choice, name, values) =>
    field(name, h("select", { name: `${choice.rung}:${name}` }, values.map((value) =>
      h("option", { value, selected: isCurrent(choice) && action.parameters[name] === value }, value))));
  // The style sheet shows a rung's parameters only while it is ticked.
  const option = (choice) =>
    h("div.choice",
      h("label",
        h("input", { type: "radio", name: "rung", value: choice.rung, required: true, checked: isCurrent(choice) }),
        h("span", `Rung ${choice.rung}: ${stepName(choice.name)}${isCurrent(choice) ? " (proposed)" : ""}`)),
      Object.entries(choice.parameters).map(([name, values]) => parameter(choice, name, values)));
  async function fields() {
    const { items } = await get(`console/actions/${action.id}/choices`);
    const isFixed = items.every((choice) => isCurrent(choice) && !Object.keys(choice.parameters).length);
    return [
      items.map(option),
      isFixed && h("p.quiet", "The configuration declares no other rung and no parameter for this fault."),
      h("p.quiet", deadline(action)),
    ];
  }
  function body(form) {
    const prefix = `${form.get("rung")}:`;
    const own = [...form].filter(([name]) => name.startsWith(prefix));
    const parameters = Object.fromEntries(own.map(([name, value]) => [name.slice(prefix.length), value]));
    return { rung: Number(form.get("rung")) || null, parameters };
  }
  return previewing("Modify", {
    title: `Modify the remedy for ${action.target}`,
    confirm: "Propose this",
    path: `actions/${action.id}/modify`,
    done: "The plan is replaced.",
    fields,
    body,
  });
}

export function outageButtons(outage) {
  const { id, target, acts, standing } = outage;
  const name = where(outage);
  const path = `incidents/${id}`;
  const isUrgent = standing.turn === "take_over";
  const buttons = {
    acknowledge: () => act("Acknowledge", () => post(`${path}/acknowledge`), "Acknowledged. Reminders stop.", isUrgent ? ".primary" : ""),
    retry: () => previewing("Retry", { title: `Start the ladder again for ${name}`, path: `${path}/retry`, done: "The ladder starts again." }),
    resolve: () => previewing("Resolve", { title: `Resolve ${name} by hand`, fields: reasonField, path: `${path}/resolve`, done: "Resolved." }),
    mute: () => previewing("Mute", { title: `Mute this fault of ${name}`, fields: () => lengthField("1h"), path: `${path}/mute`, done: "Muted." }),
    unmute: () => act("Unmute", () => post(`${path}/mute`, { for: 0 }), "No longer muted."),
    resume: () => resumeButton(target),
  };
  return h("div.buttons", { key: id }, acts.map((offered) => buttons[offered]()));
}

export const rollBackButton = (action) =>
  previewing("Roll back", {
    title: `Roll back: ${nameOf(action)}`,
    path: `actions/${action.id}/rollback`,
    done: "The rollback is requested. Its result will be in the timeline.",
  });

export function resumeButton(target) {
  const option = ({ id, text, suggested }) =>
    h("div.choice", h("label",
      h("input", { type: "checkbox", name: "lift", value: id, checked: suggested }), h("span", `Lift ${text}`)));
  return previewing("Resume", {
    title: `Resume ${target}`,
    fields: async () => (await get("console/stops", { target })).items.map(option),
    path: "resume",
    body: (form) => ({ target, lift: form.getAll("lift") }),
    done: "What you ticked is lifted.",
  });
}

export const holdButton = (target) =>
  previewing("Hold", {
    title: `Hold ${target}`,
    fields: () => [lengthField("30m"), reasonField()],
    path: "holds",
    body: (form) => ({ ...Object.fromEntries(form), target }),
    done: `${target} is on hold.`,
  });

export const resetButton = (target) =>
  previewing("Reset", { title: `Reset ${target}`, path: "reset", body: () => ({ target }), done: `${target} is reset.` });

export const pauseButton = () =>
  previewing("Pause all healing", { title: "Pause all healing", fields: reasonField, path: "pause", done: "Healing is paused." });
