// The keys that work on every screen.

import { changeView, go, screenAddress, seriesAddress, view } from "./address.js";
import { onKeys } from "./controls.js";
import { byId } from "./elements.js";
import { scope } from "./scope.js";
import { bestMatch } from "./search.js";
import { tableOrder } from "./table.js";

/** To the neighbouring series or event where the screen shows one, else along its list, else by event. */
function stepBy(by) {
  const neighbours = byId("screen").querySelector(".neighbours");
  if (neighbours) return neighbours.querySelector(`[rel=${by > 0 ? "next" : "prev"}]`)?.click();
  const items = [...byId("screen").querySelectorAll("a.item")];
  const at = items.indexOf(document.activeElement);
  if (items.length) return items[at < 0 ? 0 : at + by]?.focus();
  const events = scope.events().map(({ event }) => event);
  const next = events[events.indexOf(scope.event) + by];
  if (next) changeView({ event: next.id });
}

function openBestMatch() {
  const best = bestMatch(tableOrder(), view.get("q") ?? "");
  if (best) go(seriesAddress(best));
}

export function pressOnPage(event) {
  const inInput = {
    Escape: () => event.target.blur(),
    Enter: () => event.target.id === "search" && openBestMatch(),
  };
  const elsewhere = {
    "/": () => byId("search").select(),
    Escape: () => go(screenAddress("overview")),
    n: () => stepBy(1),
    j: () => stepBy(1),
    p: () => stepBy(-1),
    k: () => stepBy(-1),
  };
  onKeys(event.target.matches("input:not([type=checkbox]), select") ? inInput : elsewhere)(event);
}
