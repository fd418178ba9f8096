// Painting that never turns a click on one thing into a click on another.

import { tick } from "./clock.js";
import { h, morph } from "./dom.js";

const SETTLE = 600;
const AIMING = 1500;
const page = document.getElementById("page");
const held = document.getElementById("held");
let pointer = null;
let waiting = null;
let painted = "";
let saying;

export function paint(content) {
  waiting = h("div", content);
  flush();
}

/** For another page: nothing of the last one is kept. */
export function clear() {
  release();
  waiting = null;
  page.replaceChildren();
}

/** The person has acted, and expects the page to change under the pointer. */
export function release() {
  pointer = null;
}

export function say(text, failed = false) {
  const said = document.getElementById("said");
  said.textContent = text;
  said.classList.toggle("failed", failed);
  clearTimeout(saying);
  saying = setTimeout(() => said.replaceChildren(), failed ? 12_000 : 5000);
}

function aimedAt(selector) {
  const under = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(selector);
  return Boolean(under && page.contains(under));
}

function flush() {
  const onButton = Boolean(waiting) && aimedAt("button");
  held.hidden = !onButton || waiting.textContent === painted;
  if (!waiting || onButton) return;
  if (aimedAt("a") && performance.now() - pointer.at < AIMING) return;
  const first = !page.hasChildNodes();
  const before = places();
  const focused = document.activeElement;
  painted = waiting.textContent;
  morph(page, waiting);
  waiting = null;
  tick();
  // Reordering a list takes the focus from what it moves.
  if (focused !== document.activeElement) {
    (focused.isConnected ? focused : page).focus({ preventScroll: true });
  }
  for (const [button, top] of first ? [] : places()) {
    if (!(Math.abs(before.get(button) - top) < 4)) settle(button);
  }
}

function places() {
  const buttons = [...page.querySelectorAll("button")];
  return new Map(buttons.map((button) => [button, button.getBoundingClientRect().top]));
}

// A finger gives no warning, so a button that has just moved takes no tap for a moment.
function settle(button) {
  button.setAttribute("aria-disabled", "true");
  clearTimeout(button.settling);
  button.settling = setTimeout(() => button.removeAttribute("aria-disabled"), SETTLE);
}

function ignoreStrayClick(event) {
  const button = event.target.closest("button");
  const byPointer = event.detail > 0;
  if (button && byPointer && (button.hasAttribute("aria-disabled") || event.detail > 1)) {
    event.preventDefault();
    event.stopPropagation();
  }
}

page.addEventListener("click", ignoreStrayClick, true);
addEventListener("pointermove", ({ pointerType, clientX: x, clientY: y }) => {
  pointer = pointerType === "touch" ? null : { x, y, at: performance.now() };
});
addEventListener("keydown", release);
document.documentElement.addEventListener("pointerleave", release);
setInterval(() => {
  flush();
  tick();
}, 200);
