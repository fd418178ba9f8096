// The form for a token.

import { field } from "../controls.js";
import { h } from "../dom.js";

export function signInForm(problem, signIn) {
  function onsubmit(event) {
    event.preventDefault();
    signIn(event.target.elements.token.value.trim().replace(/^.*#token=/, ""));
  }
  return h("form.welcome.narrow.panel", { key: "sign-in", onsubmit },
    h("h1", "Sign in"),
    h("p.quiet", "Open the link that ", h("code", "lazarus up"), " printed, or paste an operator token."),
    field("Operator token", h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" })),
    h("p.problem", { role: "alert" }, problem),
    h("div.buttons", h("button.primary", "Sign in")));
}
