// Series against time. Each run is coloured by how far it is from a level, so what moved together lines up.

import { go, seriesAddress, view } from "./address.js";
import { choice, controls, onKeys } from "./controls.js";
import { bandAt, changeIn, failedAt } from "./data.js";
import { aside, html, svg } from "./elements.js";
import { nothingInView } from "./lists.js";
import { clamp, DAY, extent, percentChange } from "./numbers.js";
import { chartBox, cssColour, legend, Plot, placeOf, runTip, textWidth } from "./plot.js";
import { scope, startingLevel } from "./scope.js";
import { countSeries, number, plainName } from "./wording.js";

const MOST_ROWS = 700;
const MOST_NAMED_ROWS = 60;
const NAME_LINE = 16;
const HEAT_KEYS = "The arrow keys choose a run, and Enter opens it";
const HEAT_STEPS = [1, 2, 5, 10, 25];
const HEAT_COLOURS = ["better", "worse"].map((side) => HEAT_STEPS.map((_, n) => `heat-${side}-${n + 1}`));

/** The name of a CSS colour. A series with no better direction counts a rise as worse. */
function heatColour(/** @type {Series} */ series, at, level) {
  if (failedAt(series, at)) return "heat-failed";
  const rise = percentChange(level, series.values[at] ?? level) ?? series.values[at] * Infinity;
  const step = HEAT_STEPS.findLastIndex((least) => Math.abs(rise) >= least);
  return HEAT_COLOURS[rise > 0 === (series.direction === "higher") ? 0 : 1][step] ?? "heat-0";
}

/** Makes the function that gives the level for each position. */
function heatLevels(/** @type {Series} */ series) {
  const stepwise = view.get("against") === "previous";
  const first = stepwise ? bandAt(series, 0)[0] : startingLevel(series);
  const changes = stepwise ? series.changes.filter((change) => !change.ofStatuses) : [];
  return (position) => changes.findLast(({ at }) => at <= position)?.before ?? first;
}

/** Each run in view, with the ends of its cell. A day's runs share that day, and no other. */
function cellsOf(/** @type {Series} */ series) {
  let end = -Infinity;
  return scope.positions(series).map((at, n, all) => {
    const midnight = Math.floor(series.at[at] / DAY) * DAY;
    const start = series.timed ? Math.max(midnight, end) : at + 0.5;
    end = series.timed ? Math.min(midnight + DAY, series.at[all[n + 1]] ?? Infinity) : at + 1.5;
    return { at, start, end };
  });
}

export function heatmapScreen() {
  const [chosen, placed] = scope.onOneAxis();
  const rows = placed.slice(0, MOST_ROWS);
  if (!rows.length) return nothingInView();
  const swatch = (colour, text) => {
    const patch = html.i();
    patch.style.color = `var(--${colour})`;
    return html.span({ class: "swatch" }, patch, text);
  };
  const [better, worse] = HEAT_COLOURS.map((side) =>
    side.map((colour, n) => swatch(colour, `${HEAT_STEPS[n]}%`)),
  );
  const keys = [
    ["better ", better.reverse(), swatch("heat-0", "0"), worse, " worse"],
    rows.some((series) => series.failures.length) && swatch("heat-failed", "failed"),
  ];
  const first = scope.event ? "its level before the event" : "its first level in view";
  const against = controls(choice("Each run against", "against", { first, previous: "its previous level" }));
  const part = rows.length < chosen.length ? `${number(rows.length)} of ` : "";
  const attributes = {
    class: "heatmap",
    id: "heatmap",
    tabindex: 0,
    role: "application",
    "aria-label": HEAT_KEYS,
  };
  const chart = chartBox(attributes, (box) => drawHeatmap(box, rows));
  return [
    html.h1("Heat map", scope.event && ` of event ${scope.event.number}`),
    aside(`${part}${countSeries(chosen.length)}, by their worst events. Days with no run are blank.`),
    html.figure({ class: "card" }, against, legend(keys), chart, html.p({ class: "keys dim" }, HEAT_KEYS)),
  ];
}

/** A name is never cut. It stands beside its row if there is room, and else above it. */
function rowLayout(rows, width) {
  if (rows.length > MOST_NAMED_ROWS) {
    const pitch = Math.floor(MOST_ROWS / rows.length);
    return { named: false, left: 70, pitch, above: 0, strip: pitch };
  }
  const longest = 12 + extent(rows.map((series) => textWidth(plainName(series))))[1];
  const above = longest < 0.45 * width ? 0 : NAME_LINE * Math.ceil(longest / (0.8 * width));
  return { named: true, left: above ? 16 : longest, pitch: above + 18, above, strip: above ? 13 : 17 };
}

function drawHeatmap(box, /** @type {Series[]} */ rows) {
  const { named, left, pitch, above, strip } = rowLayout(rows, box.width);
  const paint = (/** @type {import("uplot")} */ { ctx, bbox, scales: { x } }) => {
    const across = (value) =>
      Math.round(bbox.left + bbox.width * clamp((value - x.min) / (x.max - x.min), 0, 1));
    const down = (y) => Math.round(bbox.top + y * uPlot.pxRatio);
    const stretches = [];
    for (const [row, series] of rows.entries()) {
      const [top, levelOf] = [down(row * pitch + above), heatLevels(series)];
      const height = down(row * pitch + above + strip) - top;
      for (const { at, start, end } of cellsOf(series)) {
        const [colour, last] = [heatColour(series, at, levelOf(at)), stretches.at(-1)];
        // Neighbours of one colour are painted as one.
        if (last?.colour === colour && last.end === start && last.top === top) last.end = end;
        else stretches.push({ colour, start, end, top, height });
      }
    }
    for (const [colour, own] of Map.groupBy(stretches, (one) => one.colour)) {
      ctx.fillStyle = cssColour(colour);
      for (const { start, end, top, height } of own) {
        ctx.fillRect(across(start), top, Math.max(across(end) - across(start), 1), height);
      }
    }
  };
  const y = { range: [0, 1], ticks: [], size: left };
  const plot = new Plot(box, { height: rows.length * pitch + 30, top: 4, x: scope.axis(rows), y, paint });
  const frame = above
    ? { width: box.width - left, height: above }
    : { x: -left, width: left - 6, height: pitch };
  const name = (series, row) => {
    const text = html.div({ class: above ? "row-name above" : "row-name" }, plainName(series));
    return svg.foreignObject({ ...frame, y: row * pitch }, text);
  };
  plot.add(named ? rows.map(name) : eventNames(rows, pitch, plot));
  const target = (row, at) => {
    const [series, y] = [rows[row], row * pitch + above];
    const [x, tip] = [plot.x(placeOf(series, at)), runTip(series, at, heatLevels(series)(at))];
    const mark = svg.path({
      class: "ring",
      d: `M0 ${y}H${plot.width}v${strip}H0zM${x} ${y - 3}v${strip + 6}`,
    });
    return { x, y, mark, tip, open: () => go(seriesAddress(series, at)) };
  };
  plot.listen((across, down) => {
    const [row, value] = [Math.floor(down / pitch), plot.valueAt(across)];
    const found =
      rows[row] && cellsOf(rows[row]).findLast(({ start, end }) => start <= value && value <= end);
    return found && target(row, found.at);
  });
  followKeys(box.node, plot, rows, target);
}

function followKeys(node, /** @type {Plot} */ plot, rows, target) {
  let [row, at] = [0, scope.positions(rows[0]).at(-1)];
  const move = (down, along) => {
    const place = placeOf(rows[row], at);
    row = clamp(row + down, 0, rows.length - 1);
    const positions = scope.positions(rows[row]);
    const n = positions.findLastIndex((one) => (down ? placeOf(rows[row], one) <= place : one === at));
    at = positions[clamp(n + along, 0, positions.length - 1)];
    plot.hover(target(row, at));
    plot.tip.scrollIntoView({ block: "nearest" });
  };
  node.onfocus = () => node.matches(":focus-visible") && plot.hover(target(row, at));
  node.onblur = () => plot.hover(null);
  node.onkeydown = onKeys({
    ArrowUp: () => move(-1, 0),
    ArrowDown: () => move(1, 0),
    ArrowLeft: () => move(0, -1),
    ArrowRight: () => move(0, 1),
    Enter: () => target(row, at).open(),
  });
}

/** Rows too thin to name are labelled by their event, or within one event by their kind of change. */
function eventNames(rows, pitch, { left, width }) {
  const nameOf = (series) => {
    if (scope.event) return changeIn(scope.event, series)?.kind.replace("improvement", "improved") ?? "other";
    const [worst] = extent(scope.changesOf(series).flatMap((change) => change.event?.number ?? []));
    return worst < Infinity ? `event ${worst}` : "no event";
  };
  const groups = [...Map.groupBy(rows.keys(), (row) => nameOf(rows[row]))];
  const tall = groups.filter(([, own]) => own.length * pitch >= NAME_LINE);
  return tall.map(([name, [first]]) => [
    svg.path({ class: "grid", d: `M${-left} ${first * pitch}H${width}` }),
    svg.text({ x: -left, y: first * pitch + 12 }, name),
  ]);
}
