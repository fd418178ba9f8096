// What every page has around it.

import { post, session } from "./api.js";
import { act } from "./controls.js";
import { h, morph } from "./dom.js";
import { needs } from "./pages/now.js";
import { notice } from "./parts.js";
import { stoppedBy } from "./target-parts.js";

const PAGES = [["", "Now"], ["incidents", "Incidents"], ["targets", "Targets"], ["trends", "Trends"], ["system", "System"]];
const PART_OF = new Map([["hosts", "targets"], ["silences", "targets"], ["audit", "system"]]);

export function paintHeader(title, shared, signOut) {
  const count = shared ? Object.values(needs(shared.status, shared.attention)).reduce((sum, n) => sum + n) : 0;
  const name = location.hash.split(/[/?]/)[1] ?? "";
  const here = PART_OF.get(name) ?? name;
  const link = ([path, name]) =>
    h("a", { href: `#/${path}`, "aria-current": path === here && "page" }, name,
      !path && count > 0 && h("span.count", count > 99 ? "99+" : count));
  document.title = `${count ? `(${count}) ` : ""}${title} · Lazarus`;
  morph(document.getElementById("top"), h("div", h("div.bar",
    h("span.brand", h("img", { src: "static/icon.svg", alt: "" }), "Lazarus"),
    session.me && [
      h("nav", { "aria-label": "Pages" }, PAGES.map(link)),
      h("span.who", h("span.quiet", session.me.name), h("button", { onclick: signOut }, "Sign out")),
    ])));
}

export function standingNotices({ paused, mode }) {
  return [
    session.me.readOnly && notice("plain", "read-only", "Your token is read-only: you can see everything and change nothing."),
    mode === "observe" && notice("plain", "observe", "The mode is observe: Lazarus decides and records, but never acts."),
    paused && notice("warn", "paused", [h("b", "All healing is paused "), stoppedBy(paused)],
      act("Resume healing", () => post("resume"), "Healing goes on.")),
  ];
}
