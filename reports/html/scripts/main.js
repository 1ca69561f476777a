// Shows the screen that the address names.

import { followAddress, screenName, view } from "./address.js";
import { compareScreen } from "./compare.js";
import { loadReport, report } from "./data.js";
import { fill, html, notice } from "./elements.js";
import { heatmapScreen } from "./heatmap.js";
import { PAGE_KEYS, pressOnPage } from "./keys.js";
import { emptyScreen, overviewScreen } from "./overview.js";
import { drawCharts } from "./plot.js";
import { scope, updateScope } from "./scope.js";
import { seriesScreen } from "./series.js";
import { sweepScreen } from "./sweep.js";
import { tableScreen } from "./table.js";
import { minute } from "./times.js";
import { togetherScreen } from "./together.js";
import { Toolbar } from "./toolbar.js";
import { joined } from "./wording.js";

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
/** For each screen that was left: how far it was scrolled, and where the focus was. */
const leftAt = new Map();
let pageToolbar;
let onShow = { place: null, width: 0 };

const focusable = () =>
  /** @type {Element[]} */ ([
    ...screenNode.querySelectorAll("a, button, input, select, summary, [tabindex]"),
  ]);

async function show() {
  const [wanted, focused] = [view, document.activeElement];
  leftAt.set(onShow.place, { scroll: scrollY, id: focused.id, index: focusable().indexOf(focused) });
  updateScope();
  screenNode.ariaBusy = "true";
  const screen = report.series.length ? (SCREENS.get(screenName()) ?? overviewScreen) : emptyScreen;
  const content = await screen();
  if (view !== wanted) return;
  pageToolbar?.update();
  const footer = [
    `Written ${minute(report.written)} UTC by logscan ${report.version}. `,
    report.timed && `Newest run ${minute(report.span[1])} UTC.`,
    html.span({ class: "keys" }, " ", PAGE_KEYS),
  ];
  fill(
    screenNode,
    scope.problems.map((text) => notice(text)),
    content,
    html.footer({ class: "dim" }, footer),
  );
  drawCharts();
  document.title = joined([screenNode.querySelector("h1")?.textContent, "logscan report"]);
  const place = [screenName(), view.get("series"), view.get("event")].join();
  restoreFocus(focused, place);
  scrollTo(0, leftAt.get(place)?.scroll ?? 0);
  onShow = { place, width: innerWidth };
  screenNode.ariaBusy = "false";
}

/**
 * A screen is drawn anew for each view, so the element that had the focus is usually gone. The focus goes to
 * the one with its id, else to the one in its place: after "Show more", that is the first new item.
 */
function restoreFocus(focused, place) {
  const chart = document.getElementById("points");
  const opened = place !== onShow.place && chart;
  if (!opened && focused.isConnected && focused !== document.body) return;
  const { id, index } = leftAt.get(place) ?? {};
  const target = opened || document.getElementById(id) || focusable()[index] || chart;
  /** @type {HTMLElement} */ (target)?.focus({ preventScroll: true });
}

async function start() {
  await loadReport();
  if (report.series.length) {
    pageToolbar = new Toolbar(document.getElementById("toolbar"));
    addEventListener("keydown", pressOnPage);
  }
  history.scrollRestoration = "manual";
  addEventListener("resize", () => innerWidth !== onShow.width && show());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
  await followAddress(show);
}

start().catch((error) => {
  const needs = "It needs a browser from 2024 or later, and the whole file.";
  fill(screenNode, notice(`This report could not be drawn. ${needs} (${error})`));
  throw error;
});
