// Times that tick, on the server's clock: the browser's may be wrong.

import { h } from "./dom.js";

let offset = 0;

export const now = () => Date.now() + offset;

export function setClock(serverTime) {
  offset = Date.parse(serverTime) - Date.now();
}

export function spell(ms) {
  if (ms < 1000) return `${Math.round(Math.max(ms, 0))} ms`;
  if (ms < 59_500) return `${+(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  const seconds = Math.round(ms / 1000);
  const units = [[86_400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const first = units.findIndex(([size]) => seconds >= size);
  const [[size, unit], [smaller, smallerUnit]] = units.slice(Math.min(first, 2));
  const rest = Math.floor((seconds % size) / smaller);
  return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${smallerUnit}` : ""}`;
}

const TICKS = {
  ago(left) {
    if (left > -2000) return "just now";
    return `${spell(Math.floor(-left / 1000) * 1000).split(" ", 2).join(" ")} ago`;
  },
  left: (left) => (left > 0 ? `in ${spell(Math.ceil(left / 1000) * 1000)}` : "now"),
};

export const fullTime = (at) =>
  new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });

export function clockTime(at) {
  const today = new Date(at).toDateString() === new Date(now()).toDateString();
  const day = today ? {} : { month: "short", day: "numeric" };
  const time = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  return new Date(at).toLocaleString([], { ...day, ...time });
}

const ticking = (ticks) => (at) =>
  h("time", { key: ticks, datetime: at, title: fullTime(at), "data-ticks": ticks });
export const ago = ticking("ago");
export const countdown = ticking("left");

export function tick() {
  for (const time of document.querySelectorAll("[data-ticks]")) {
    const text = TICKS[time.dataset.ticks](Date.parse(time.dateTime) - now());
    if (time.textContent !== text) time.textContent = text;
  }
}
