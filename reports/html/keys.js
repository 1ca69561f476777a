// The keys that work on every screen.

const PAGE_KEYS = "Keys: / searches · n and p go to the next and previous · Esc goes to the overview.";

/** To the neighbouring series or event where the screen shows one, else along its list, else by event. */
function step(by) {
  if (document.querySelector(".neighbours")) {
    const neighbour = document.querySelector(`.neighbours [rel=${by > 0 ? "next" : "prev"}]`);
    return neighbour && go(neighbour.getAttribute("href"));
  }
  const items = [...document.querySelectorAll("#screen a.item")];
  if (!items.length) {
    const events = scope.events().map(([event]) => event);
    const next = events[events.indexOf(scope.event) + by];
    return next && change({ event: next.id });
  }
  const at = items.indexOf(document.activeElement);
  items[at < 0 ? 0 : at + by]?.focus();
}

function pressOnPage(event) {
  const typing = event.target.matches("input:not([type=checkbox]), select");
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action = typing
    ? { Escape: () => event.target.blur() }[event.key]
    : {
        "/": () => pageToolbar.focusSearch(),
        Escape: () => go(overviewAddress()),
        n: () => step(1),
        j: () => step(1),
        p: () => step(-1),
        k: () => step(-1),
      }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}
