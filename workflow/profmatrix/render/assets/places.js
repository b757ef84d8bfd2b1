// Back and Forward return to a view as it was left: its elements are kept, with scroll and focus.

const MOST_PLACES = 12;
const places = new Map(); // by the `entry` in the state of the browser's history
let here;

const knownPlace = () => places.get(history.state?.entry);
// The address changes a moment before the view does. Where no state may be kept, that goes unseen.
const isShown = () => here !== undefined && history.state?.entry === here.entry;

function enterPlace(place) {
  for (const [element, left, top] of place.scrolled ?? []) element.scrollTo(left, top);
  if (place.top != null) scrollTo(0, place.top);
  place.focus?.focus({ preventScroll: true });
  if (!place.entry) rewriteEntry({ entry: Math.random() }, location.href);
  here = Object.assign(place, { entry: history.state?.entry });
  places.delete(here.entry);
  if (here.entry) places.set(here.entry, here);
  if (places.size > MOST_PLACES) places.delete(places.keys().next().value);
}

function leavePlace() {
  if (!here) return;
  here.top ??= scrollY;
  here.scrolled = [...document.querySelectorAll(".scroll, .lanes")].map((element) => [element, element.scrollLeft, element.scrollTop]);
  here = undefined;
}

// Following a link can move both before any handler hears of it, so they are noted as they change.
for (const type of ["scroll", "focusin", "click"]) {
  addEventListener(type, ({ target }) => {
    if (!isShown()) return;
    here.top = scrollY;
    if (type !== "scroll") here.focus = target.closest("a") ?? document.activeElement;
  });
}
history.scrollRestoration = "manual";
