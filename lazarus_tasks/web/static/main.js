// Signing in, choosing the page, and keeping it up to date.

import { call, get, keepToken, keptToken, session } from "./api.js";
import { clockTime, now, setClock } from "./clock.js";
import { h } from "./dom.js";
import { paintHeader, standingNotices } from "./frame.js";
import { auditPage } from "./pages/audit.js";
import { hostsPage } from "./pages/hosts.js";
import { incidentPage } from "./pages/incident.js";
import { incidentsPage } from "./pages/incidents.js";
import { nowPage } from "./pages/now.js";
import { signInForm } from "./pages/sign-in.js";
import { silencesPage } from "./pages/silences.js";
import { systemPage } from "./pages/system.js";
import { targetPage } from "./pages/target.js";
import { targetsPage } from "./pages/targets.js";
import { trendsPage } from "./pages/trends.js";
import { arrive, returnToPlace } from "./scrolling.js";
import { clear, paint, release, say } from "./screen.js";

const EVERY = 2000;
const WHILE_HIDDEN = 15_000;
const PAGES = new Map([
  ["incidents", incidentsPage], ["targets", targetsPage], ["hosts", hostsPage], ["silences", silencesPage],
  ["trends", trendsPage], ["system", systemPage], ["audit", auditPage],
]);
const PAGES_OF_ONE = new Map([["incidents", incidentPage], ["targets", targetPage]]);

let page, timer, shared, heardAt;
let turn = 0;

async function route() {
  if (location.hash.startsWith("#token=")) {
    const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
    history.replaceState(null, "", "#/");
    arrive();
    page = nowPage();
    return signIn(token);
  }
  const [, name, id, query] = location.hash.match(/^#\/([^/?]*)\/?([^?]*?)\/?(?:\?(.*))?$/) ?? [];
  const isFirst = !page;
  const [ofOne, given] = [id && PAGES_OF_ONE.get(name), new URLSearchParams(query)];
  page = ofOne ? ofOne(decoded(id), given) : (PAGES.get(name) ?? nowPage)(given);
  arrive();
  closeDialogs();
  clear();
  if (!isFirst) document.getElementById("page").focus({ preventScroll: true });
  await refresh();
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

async function signIn(token) {
  try {
    await call("GET", "console/me", undefined, token);
  } catch (error) {
    const why = error.status === 401 ? "That token is not known here." : error.message;
    if (!session.token) return showSignIn(why);
    say(why, true);
    return refresh();
  }
  keepToken(token);
  clear();
  return refresh();
}

function signOut(why) {
  keepToken(null);
  closeDialogs();
  clear();
  showSignIn(why);
}

function showSignIn(why) {
  turn += 1;
  clearTimeout(timer);
  shared = null;
  showOutage(null);
  paintHeader("Sign in");
  release();
  paint(signInForm(why, signIn));
  document.querySelector("[name=token]").focus();
}

// While a store is away, the status still says which one, and the rest is shown as unknown.
const unlessAway = (error) => (error.status === 503 ? null : Promise.reject(error));
const orRefusal = (error) => ([400, 404].includes(error.status) ? error : unlessAway(error));

async function loadShared() {
  const [me, status, attention] = await Promise.all([
    get("console/me").then((answer) => (setClock(answer.now), answer)),
    get("console/status"),
    get("console/attention").catch(unlessAway),
  ]);
  return { me, status, attention, at: performance.now() };
}

/** `reuse` lets a page that loads in many quick steps skip the requests that all pages share. */
async function refresh(reuse = false) {
  if (!session.token) return showSignIn();
  const mine = ++turn;
  clearTimeout(timer);
  try {
    const recent = reuse && shared && performance.now() - shared.at < EVERY;
    const [common, own] = await Promise.all([recent ? shared : loadShared(), page.load?.().catch(orRefusal)]);
    if (mine !== turn) return;
    [shared, session.me, heardAt] = [common, common.me, now()];
    // A page that lists what needs you also counts it, so that the two agree.
    paintHeader(page.title, { ...shared, attention: page.attention?.(own) ?? shared.attention }, () => signOut());
    const isRefused = own instanceof Error && !page.showsRefusals;
    const content = isRefused ? [h("h1", "Nothing to show"), h("p", own.message)] : page.render(own, shared);
    paint([standingNotices(shared.status), content]);
    returnToPlace();
    showOutage(shared.attention ? null : "Lazarus cannot use its database, and heals nothing meanwhile.");
  } catch (error) {
    if (mine !== turn) return;
    if (error.status === 401) return signOut("Your token is no longer valid.");
    showOutage(heardAt ? `${error.message} This page is from ${clockTime(heardAt)}.` : error.message);
  }
  timer = setTimeout(refresh, document.hidden ? WHILE_HIDDEN : EVERY);
}

function showOutage(text) {
  const banner = document.getElementById("offline");
  const full = text ? `${text} Trying again…` : "";
  if (banner.textContent !== full) banner.textContent = full;
  document.body.classList.toggle("stale", Boolean(text));
  if (text) document.title = "Offline · Lazarus";
}

session.token = keptToken();
addEventListener("hashchange", route);
addEventListener("refresh", (event) => refresh(event.detail));
addEventListener("storage", () => {
  if (keptToken() === session.token) return;
  session.token = keptToken();
  if (session.token) refresh();
  else signOut();
});
addEventListener("visibilitychange", () => !document.hidden && session.token && refresh());
addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key !== "/" || !search || event.target.closest("input, select, dialog")) return;
  event.preventDefault();
  search.focus();
});
route();
