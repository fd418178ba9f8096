// Holding, resetting and pausing.

import { post } from "./api.js";
import { asking, lengthField, reasonField } from "./controls.js";

export const pauseButton = () =>
  asking("Pause all healing", {
    title: "Pause all healing",
    text: "No remedy starts until someone resumes. Errors are still taken in, and people are still told.",
    fields: reasonField,
    request: (form) => post("pause", form),
    done: "Healing is paused.",
  });

export const holdButton = (name) =>
  asking("Hold", {
    title: `Hold ${name}`,
    text: "No remedy touches it meanwhile, as during a deploy.",
    fields: () => [lengthField("30m"), reasonField()],
    request: (form) => post("holds", { ...form, target: name }),
    done: `${name} is on hold.`,
  });

export const resetButton = (name) =>
  asking("Reset", {
    title: `Reset ${name}`,
    text: "This closes its breakers, restores its budget and forgets its failed remedies.",
    request: () => post("reset", { target: name }),
    done: `${name} is reset.`,
  });
