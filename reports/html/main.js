// Shows the screen that the address names.

const SCREENS = new Map(
  Object.entries({
    overview: overviewScreen,
    table: tableScreen,
    series: seriesScreen,
    together: togetherScreen,
    heatmap: heatmapScreen,
    sweep: sweepScreen,
    compare: compareScreen,
  }),
);
const screenNode = document.getElementById("screen");
/** For each screen that was left: how far it was scrolled, and the link that was followed. */
const leftAt = new Map();
let pageToolbar;
let onShow = { place: null, width: 0 };

async function show(hash = location.hash) {
  const focused = document.activeElement;
  leftAt.set(onShow.place, { scroll: scrollY, link: focused.getAttribute("href") });
  const wanted = (view = new URLSearchParams(hash.slice(1)));
  scope = new Scope();
  screenNode.ariaBusy = "true";
  const content = await (
    report.series.length ? (SCREENS.get(screenName()) ?? overviewScreen) : emptyScreen
  )();
  if (view !== wanted) return;
  pageToolbar?.update();
  const newest = report.timed && `Newest run ${minute(report.span[1])} UTC.`;
  const footer = [
    `Written ${minute(report.written)} UTC by logscan ${report.version}. `,
    newest,
    html("span", { class: "keys" }, " ", PAGE_KEYS),
  ];
  fill(
    screenNode,
    scope.problems.map((text) => notice(text)),
    content,
    html("footer", { class: "dim" }, footer),
  );
  drawCharts();
  document.title = joined([screenNode.querySelector("h1")?.textContent, "logscan report"]);
  const place = [screenName(), view.get("series"), view.get("event")].join();
  restoreFocus(focused, place);
  scrollTo(0, leftAt.get(place)?.scroll ?? 0);
  onShow = { place, width: innerWidth };
  screenNode.ariaBusy = "false";
}

/** A screen is drawn anew for each view, so the element that had the focus is usually gone. */
function restoreFocus(focused, place) {
  const typing = focused === pageToolbar?.search;
  const arrived = place !== onShow.place;
  const chart = document.getElementById("points");
  if (focused.isConnected && focused !== document.body && !(typing && chart && arrived)) return;
  const link =
    arrived &&
    [...screenNode.querySelectorAll("a")].find((a) => a.getAttribute("href") === leftAt.get(place)?.link);
  ((arrived && chart) || document.getElementById(focused.id) || link || chart)?.focus({
    preventScroll: true,
  });
}

async function start() {
  await loadReport();
  if (report.series.length) pageToolbar = new Toolbar(document.getElementById("toolbar"));
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => (clearTimeout(lateReplacement), show()));
  addEventListener("resize", () => innerWidth !== onShow.width && show(address({})));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => show(address({})));
  if (pageToolbar) addEventListener("keydown", pressOnPage);
  await show();
}

start().catch((error) => {
  fill(
    screenNode,
    notice(
      `This report could not be drawn. It needs a browser from 2024 or later, and the whole file. (${error})`,
    ),
  );
  throw error;
});
