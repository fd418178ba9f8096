// Keeps an approval link's page true: the countdown ticks, and the rest follows the server.

const main = document.querySelector("main");
let offset = Date.parse(main.dataset.now) - Date.now();

function tick() {
  for (const time of main.querySelectorAll("time")) {
    const left = Math.ceil((Date.parse(time.dateTime) - Date.now() - offset) / 1000);
    const parts = [[Math.floor(left / 3600), "h"], [Math.floor(left / 60) % 60, "m"], [left % 60, "s"]];
    const spelt = parts.filter(([count]) => count).map((part) => part.join("")).join(" ");
    time.textContent = left > 0 ? spelt : "0s";
  }
}

// What has not changed is kept, and so is what has been typed.
function show(fresh) {
  const [form, next] = [main, fresh].map((page) => page.querySelector("form"));
  const parts = [...fresh.children];
  const old = [...main.children];
  for (const name of form && next ? ["name", "reason"] : []) next.elements[name].value = form.elements[name].value;
  if (old.length !== parts.length) main.replaceChildren(...parts);
  else old.forEach((part, n) => part.isEqualNode(parts[n]) || part.replaceWith(parts[n]));
}

async function update() {
  const offline = document.getElementById("offline");
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(10_000) });
    if (answer.status === 410) return location.replace(location.href);
    if (!answer.ok) throw new Error(answer.statusText);
    // Without the head, whose style has a nonce that this page does not know.
    const [, body] = (await answer.text()).split("</style>");
    const fresh = new DOMParser().parseFromString(body, "text/html").querySelector("main");
    offset = Date.parse(fresh.dataset.now) - Date.now();
    show(fresh);
    tick();
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
  return setTimeout(update, document.hidden ? 15_000 : 2000);
}

tick();
setInterval(tick, 250);
setTimeout(update, 2000);
