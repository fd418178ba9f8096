// The machines that probe and heal targets of their own.

import { get, withQuery } from "../api.js";
import { ago } from "../clock.js";
import { h } from "../dom.js";
import { badge, number, plural, prose, sentence } from "../parts.js";
import { heading } from "../target-parts.js";

const TONES = { up: "good", down: "bad", "never seen": "warn" };

export const hostsPage = () => ({
  title: "Hosts",
  load: () => get("hosts"),
  render: (found) => [heading("Hosts"), found ? list(found.items) : h("p.quiet", "Hosts cannot be read while a database is away.")],
});

function list(hosts) {
  if (!hosts.length) return h("p.quiet", "No target names a ", h("code", "host"), ", so Lazarus’s own workers look after them all.");
  const absent = hosts.filter(({ state }) => state !== "up").length;
  return [
    h("p.tally", h("b", plural(hosts.length, "host")), absent ? `, ${number(absent)} not running` : ", all running"),
    h("ul.rows.panel", hosts.map(row)),
  ];
}

function row(host) {
  const { name, state, targets, targetsInTrouble } = host;
  const trouble = targetsInTrouble ? `, ${number(targetsInTrouble)} in trouble` : "";
  return h("li", { key: name }, h("a.row.target", { href: withQuery("#/targets", { host: name }) },
    h("span.what", h("b", name), h("span.quiet.small", plural(targets, "target"), trouble)),
    h("span.story", story(host), host.mismatches.map((said) => h("span.critical", " ", prose(said)))),
    h("span.badges", badge(TONES[state], sentence(state)))));
}

function story({ state, lastSeen, upSince, version }) {
  if (state === "up") return ["Connected ", ago(upSince), version ? `, with Lazarus ${version}.` : "."];
  return [lastSeen ? ["Last heard ", ago(lastSeen)] : "Lazarus has not run there", ". Nothing probes or heals its targets."];
}
