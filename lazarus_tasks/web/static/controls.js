// Buttons and dialogs that change something.

import { post, session, withQuery } from "./api.js";
import { countdown, tick } from "./clock.js";
import { h } from "./dom.js";
import { plan, prose } from "./parts.js";
import { release, say } from "./screen.js";

const TYPING = 200;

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

/** A dialog stands outside the page, so no update touches what is typed in it. Only one is ever open. */
function show(title, form) {
  if (document.querySelector("dialog[open]")) return null;
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  tick();
  return dialog;
}

const cancelButton = () =>
  h("button", { type: "button", onclick: ({ target }) => target.closest("dialog").close() }, "Cancel");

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
  const buttons = h("div.buttons", submit, cancelButton());
  const dialog = show(title, h("form", { onsubmit }, h("h2", title), body, problem, buttons));
}

/** The server's description of an act. */
export function foretold({ lines, plan: steps, parameters, diff }) {
  const chosen = Object.entries(parameters).map(([name, value]) => `${name}=${value}`);
  return [
    steps.length > 0 && plan(steps),
    diff && plan([diff]),
    chosen.length > 0 && h("p", "With ", h("code", chosen.join(", "))),
    h("p", lines.map(({ text, at }) => [prose(text), at && [" ", countdown(at)], ". "])),
  ];
}

/**
 * A dialog that shows the server's preview of posting `body(form)` to `path`, anew at each input.
 * It sends the digest of the preview on the screen, so the server does that or nothing.
 */
export async function confirming({ title, fields, confirm, path, body = Object.fromEntries, done }) {
  const problem = h("p.problem", { role: "alert" });
  const outlook = h("div.outlook", { "aria-live": "polite" }, h("p.quiet", "Asking Lazarus what this would do…"));
  const submit = h("button.primary", { disabled: true }, confirm);
  const send = (query) => post(withQuery(path, query), body(new FormData(form)));
  let shown, typing, turn = 0;

  async function preview(note = "") {
    clearTimeout(typing);
    const mine = ++turn;
    const answer = await send({ preview: true }).catch((error) => error);
    if (mine !== turn) return;
    const failed = answer instanceof Error;
    problem.textContent = failed ? answer.message : note;
    outlook.replaceChildren(...(failed ? [] : h("div", foretold(answer)).childNodes));
    submit.disabled = failed ? answer.status !== 0 : answer.idle;
    shown = failed ? shown : answer;
    tick();
  }
  function oninput({ target }) {
    if (target.name === "reason") return;
    // Enter may follow the last key at once, and does nothing while the button is off.
    submit.disabled = target.type !== "text";
    turn += 1;
    clearTimeout(typing);
    typing = setTimeout(preview, target.type === "text" ? TYPING : 0);
  }
  async function onsubmit(event) {
    event.preventDefault();
    if (!shown || shown.idle) return preview();
    clearTimeout(typing);
    turn += 1;
    submit.disabled = true;
    try {
      await send({ expect: shown.digest });
      dialog.close();
      finished(done);
    } catch (error) {
      await preview(explained(error));
      if (error.status === 0) problem.textContent = explained(error);
      submit.focus();
    }
  }
  const buttons = h("div.buttons", submit, cancelButton());
  const form = h("form", { onsubmit, oninput }, h("h2", title), fields, outlook, problem, buttons);
  const dialog = show(title, form);
  if (dialog) await preview();
}

/** A button for such a dialog. `fields` makes its inputs, and may ask the server for them. */
export function previewing(label, { fields = () => [], ...dialog }, style) {
  async function open() {
    const from = location.hash;
    try {
      const made = await fields();
      if (location.hash === from) await confirming({ confirm: label, ...dialog, fields: made });
    } catch (error) {
      say(error.message, true);
    }
  }
  return button(label, open, style);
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
