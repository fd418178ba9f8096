// Building elements, and bringing the page up to date in place. Strings only ever become text nodes.

const SVG = new Set(["svg", "g", "rect", "line", "path", "circle", "text", "title"]);
const HANDLERS = ["onclick", "onsubmit", "oninput", "onchange"];

/** h("p.quiet", {title: "…"}, "text", child). Children that are null or false are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(key)) element[key] = value;
    else if (isShown(value)) element.setAttribute(key === "key" ? "data-key" : key, value);
  }
  element.append(...children.flat(Infinity).filter(isShown));
  return element;
}

const isShown = (value) => value !== null && value !== undefined && value !== false;
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

/** Make `old` hold what `fresh` holds. What stays keeps its focus, selection and typed text. */
export function morph(old, fresh) {
  const spare = new Map();
  for (const node of old.childNodes) {
    spare.set(identity(node), [...(spare.get(identity(node)) ?? []), node]);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(identity(node))?.shift();
    if (kept) update(kept, node);
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach((node, place) => {
    if (old.childNodes[place] !== node) old.insertBefore(node, old.childNodes[place] ?? null);
  });
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const { name } of [...old.attributes]) {
    const isState = name === "open" || name === "aria-disabled";
    if (!fresh.hasAttribute(name) && !isState) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const handler of HANDLERS) old[handler] = fresh[handler];
  if (!old.dataset.ticks) morph(old, fresh);
}
