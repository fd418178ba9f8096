// Back and Forward return to where you were. The browser would try before the page has its content.

const places = new Map();
let entry = null;
let wanted = null;

history.scrollRestoration = "manual";

/** Call it while the last page is still drawn. */
export function arrive() {
  places.set(entry, wanted ?? scrollY);
  if (!history.state?.entry) history.replaceState({ entry: Math.random() }, "");
  entry = history.state.entry;
  wanted = places.get(entry) ?? history.state.place ?? 0;
}

export function returnToPlace() {
  if (wanted !== null) scrollTo(0, wanted);
  wanted = null;
}

// For a reload, and for a return from another site.
addEventListener("beforeunload", () => history.replaceState({ entry, place: scrollY }, ""));
