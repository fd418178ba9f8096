// The token, and calls to the server.

// Behind a proxy, one origin may serve several Lazaruses, each under a path of its own.
const KEY = `lazarus.token${location.pathname.slice(0, -1)}`;
const PATIENCE = 10_000;

export const session = { token: null, me: null };

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function keepToken(token) {
  session.token = token;
  session.me = null;
  try {
    if (token) localStorage.setItem(KEY, token);
    else localStorage.removeItem(KEY);
  } catch {
    // With storage switched off, the token lasts as long as the page.
  }
}

export function keptToken() {
  try {
    return localStorage.getItem(KEY);
  } catch {
    return session.token;
  }
}

export async function call(method, path, body, token = session.token) {
  if (!/^[\x20-\x7e]+$/.test(token ?? "")) throw new Refused(401, "That is not a token.");
  let answer, text;
  try {
    answer = await fetch(`api/${path}`, {
      method,
      headers: { Authorization: `Bearer ${token}` },
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE),
    });
    text = await answer.text();
  } catch {
    throw new Refused(0, "Lazarus cannot be reached.");
  }
  let content;
  try {
    content = JSON.parse(text);
  } catch {
    throw new Refused(0, `Lazarus cannot be reached (HTTP ${answer.status}).`);
  }
  if (!answer.ok) throw new Refused(answer.status, content.error ?? `HTTP ${answer.status}`);
  return content;
}

export function withQuery(path, query) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `${given}` ? `${path}?${given}` : path;
}

export const get = (path, query = {}) => call("GET", withQuery(path, query));
export const post = (path, body) => call("POST", path, body);
