// Buttons and dialogs that change something.

import { session } from "./api.js";
import { tick } from "./clock.js";
import { h } from "./dom.js";
import { release, say } from "./screen.js";

export const refresh = (ownDataOnly = false) => dispatchEvent(new CustomEvent("refresh", { detail: ownDataOnly }));

function finished(text, failed) {
  say(text, failed);
  release();
  refresh();
}

const explained = (error) =>
  error.status === 0 ? `${error.message} It may or may not have got your request.` : error.message;

export function button(label, onclick, style = "") {
  const disabled = session.me.readOnly;
  const title = disabled && "Your token is read-only";
  return h(`button${style}`, { key: label, type: "button", onclick, disabled, title }, label);
}

/** A button that acts at once. */
export function act(label, request, done, style) {
  async function run({ currentTarget }) {
    if (currentTarget.busy) return;
    currentTarget.busy = true;
    try {
      await request();
      finished(done);
    } catch (error) {
      finished(explained(error), true);
    }
    currentTarget.busy = false;
  }
  return button(label, run, style);
}

/** A dialog stands outside the page, so no update touches what is typed in it. */
export function ask({ title, body, confirm, request, done }) {
  if (document.querySelector("dialog[open]")) return;
  const problem = h("p.problem", { role: "alert" });
  const submit = request && h("button.primary", confirm);
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await request(Object.fromEntries(new FormData(event.target)));
      dialog.close();
      finished(done);
    } catch (error) {
      problem.textContent = explained(error);
      submit.disabled = false;
      submit.focus();
    }
  }
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h("form", { onsubmit }, h("h2", title), body, problem, h("div.buttons", submit, cancel));
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  tick();
}

/** A button that asks first. `text` explains, and `fields` makes the inputs. */
export function asking(label, { text, fields = () => [], ...dialog }, style) {
  const open = () => ask({ confirm: label, body: [h("p.quiet", text), fields()], ...dialog });
  return button(label, open, style);
}

export const field = (label, input) => h("label.field", h("span", label), input);
export const reasonField = () =>
  field("Reason (optional)", h("input", { name: "reason", maxlength: 500, autocomplete: "off" }));
export const lengthField = (value) =>
  field("For how long, such as 90s, 10m or 2h",
    h("input", { name: "for", value, required: true, autocomplete: "off", autocapitalize: "none" }));
