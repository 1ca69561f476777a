// The keys that work on every screen.

import { changeView, go, overviewAddress } from "./address.js";
import { onKeys } from "./controls.js";
import { scope } from "./scope.js";

export const PAGE_KEYS = "Keys: / searches · n and p go to the next and previous · Esc goes to the overview.";

/** To the neighbouring series or event where the screen shows one, else along its list, else by event. */
function stepBy(by) {
  if (document.querySelector(".neighbours")) {
    const neighbour = document.querySelector(`.neighbours [rel=${by > 0 ? "next" : "prev"}]`);
    return neighbour && go(neighbour.getAttribute("href"));
  }
  const items = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("#screen a.item")]);
  if (!items.length) {
    const events = scope.events().map(({ event }) => event);
    const next = events[events.indexOf(scope.event) + by];
    return next && changeView({ event: next.id });
  }
  const at = items.indexOf(document.activeElement);
  items[at < 0 ? 0 : at + by]?.focus();
}

export function pressOnPage(event) {
  if (event.target.matches("input:not([type=checkbox]), select"))
    return onKeys({ Escape: () => event.target.blur() })(event);
  onKeys({
    "/": () => /** @type {HTMLInputElement} */ (document.getElementById("search")).select(),
    Escape: () => go(overviewAddress()),
    n: () => stepBy(1),
    j: () => stepBy(1),
    p: () => stepBy(-1),
    k: () => stepBy(-1),
  })(event);
}
