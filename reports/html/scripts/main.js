// Shows the screen that the address names.

import { followAddress, screenName, view } from "./address.js";
import { compareScreen } from "./compare.js";
import { loadReport, ownValue, report } from "./data.js";
import { byId, fill, notice } from "./elements.js";
import { heatmapScreen } from "./heatmap.js";
import { pressOnPage } from "./keys.js";
import { emptyScreen, overviewScreen } from "./overview.js";
import { drawCharts } from "./plot.js";
import { scope, updateScope } from "./scope.js";
import { seriesScreen } from "./series.js";
import { sweepScreen } from "./sweep.js";
import { tableScreen } from "./table.js";
import { minute } from "./times.js";
import { togetherScreen } from "./together.js";
import { startToolbar, updateToolbar } from "./toolbar.js";
import { joined } from "./wording.js";

const SCREENS = {
  table: tableScreen,
  series: seriesScreen,
  together: togetherScreen,
  heatmap: heatmapScreen,
  sweep: sweepScreen,
  compare: compareScreen,
};
const screenNode = byId("screen");
/** For each screen that was left: how far it was scrolled, and where the focus was. */
const leftAt = new Map();
let onShow = { place: null, width: 0 };

const focusable = () => [...screenNode.querySelectorAll("a, button, input, select, summary, [tabindex]")];

async function show() {
  const [wanted, focused] = [view, document.activeElement];
  leftAt.set(onShow.place, { scroll: scrollY, id: focused.id, index: focusable().indexOf(focused) });
  updateScope();
  screenNode.ariaBusy = "true";
  const screen = report.series.length ? (ownValue(SCREENS, screenName()) ?? overviewScreen) : emptyScreen;
  const content = await screen();
  if (view !== wanted) return;
  updateToolbar();
  fill(screenNode, scope.problems.map(notice), content);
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
  const chart = byId("points");
  const opened = place !== onShow.place && chart;
  if (!opened && focused.isConnected && focused !== document.body) return;
  const { id, index } = leftAt.get(place) ?? {};
  const target = opened || byId(id) || focusable()[index] || chart;
  target?.focus({ preventScroll: true });
}

async function start() {
  await loadReport();
  if (report.series.length) startToolbar();
  addEventListener("keydown", pressOnPage);
  history.scrollRestoration = "manual";
  addEventListener("resize", () => innerWidth !== onShow.width && show());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
  await followAddress(show);
  const newest = report.timed && ` Newest run ${minute(report.span[1])} UTC.`;
  fill(byId("written"), `Written ${minute(report.written)} UTC by logscan ${report.version}.`, newest);
  document.querySelector("footer").hidden = false;
}

start().catch((error) => {
  const needs = "It needs a browser from 2024 or later, and the whole file.";
  fill(screenNode, notice(`This report could not be drawn. ${needs} (${error})`));
  throw error;
});
