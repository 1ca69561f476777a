// Series against time. Each run is coloured by how far it is from a level, so what moved together lines up.

import { go, seriesAddress, view } from "./address.js";
import { choice, controls, onKeys } from "./controls.js";
import { changeIn, failedAt, levelAt } from "./data.js";
import { aside, html, svg } from "./elements.js";
import { nothingInView } from "./lists.js";
import { clamp, DAY, extent, percentChange } from "./numbers.js";
import { chartBox, cssColour, legend, Plot, placer, runTip, textWidth } from "./plot.js";
import { scope, startingLevel } from "./scope.js";
import { countSeries, number, plainName } from "./wording.js";

const MOST_ROWS = 700;
const MOST_NAMED_ROWS = 60;
const NAME_LINE = 16;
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
  const first = stepwise ? levelAt(series, 0) : startingLevel(series);
  const changes = stepwise ? series.changes.filter((change) => !change.ofStatuses) : [];
  return (position) => changes.findLast(({ at }) => at <= position)?.before ?? first;
}

/** Calls `visit` with each run in view and the ends of its cell. A day's runs share that day, and no other. */
function eachCell(/** @type {Series} */ series, visit) {
  const positions = scope.positions(series);
  for (let n = 0, end = -Infinity; n < positions.length; n++) {
    const at = positions[n];
    const midnight = Math.floor(series.at[at] / DAY) * DAY;
    const start = series.timed ? Math.max(midnight, end) : at + 0.5;
    end = series.timed ? Math.min(midnight + DAY, series.at[positions[n + 1]] ?? Infinity) : at + 1.5;
    visit(at, start, end);
  }
}

export function heatmapScreen() {
  const chosen = scope.chosen();
  const timed = chosen.some((series) => series.timed);
  const rows = chosen.filter((series) => series.timed === timed).slice(0, MOST_ROWS);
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
  const baselines = {
    first: scope.event ? "its level before the event" : "its first level in view",
    previous: "its previous level",
  };
  const part = rows.length < chosen.length ? `${number(rows.length)} of ` : "";
  const attributes = {
    class: "heatmap",
    id: "heatmap",
    tabindex: 0,
    role: "application",
    "aria-label": "Heat map. The arrow keys choose a run, and Enter opens it.",
  };
  const chart = chartBox(attributes, (node, width) => drawHeatmap(node, width, rows));
  return [
    html.h1("Heat map", scope.event && ` of event ${scope.event.number}`),
    aside(
      `${part}${countSeries(chosen.length)}, in the order of their worst events. Days with no run are blank.`,
    ),
    html.figure(
      { class: "card" },
      controls(choice("Each run against", "against", baselines)),
      legend(keys),
      chart,
    ),
  ];
}

/** A name is never cut. It stands beside its row if there is room, and else above it. */
function rowLayout(rows, width) {
  if (rows.length > MOST_NAMED_ROWS) {
    const pitch = Math.floor(MOST_ROWS / rows.length);
    return { named: false, left: 70, pitch, above: 0, strip: pitch };
  }
  const longest = 12 + extent(rows.map((series) => textWidth(plainName(series))))[1];
  const above = longest < 0.45 * width ? 0 : NAME_LINE * Math.ceil(longest / (width - 40));
  return { named: true, left: above ? 16 : longest, pitch: above + 18, above, strip: above ? 13 : 17 };
}

function drawHeatmap(node, width, /** @type {Series[]} */ rows) {
  const { named, left, pitch, above, strip } = rowLayout(rows, width);
  const colours = new Map(
    [...HEAT_COLOURS.flat(), "heat-0", "heat-failed"].map((name) => [name, cssColour(name)]),
  );
  const paint = (/** @type {import("uplot")} */ { ctx, bbox, scales: { x } }) => {
    const across = (value) =>
      Math.round(bbox.left + bbox.width * clamp((value - x.min) / (x.max - x.min), 0, 1));
    for (const [row, series] of rows.entries()) {
      const [top, bottom] = [0, strip].map((y) =>
        Math.round(bbox.top + (row * pitch + above + y) * uPlot.pxRatio),
      );
      const levelOf = heatLevels(series);
      // Neighbours of one colour are painted as one.
      const cells = [];
      eachCell(series, (at, start, end) => {
        const [colour, last] = [heatColour(series, at, levelOf(at)), cells.at(-1)];
        if (last?.colour === colour && last.end === start) last.end = end;
        else cells.push({ colour, start, end });
      });
      for (const { colour, start, end } of cells) {
        ctx.fillStyle = colours.get(colour);
        ctx.fillRect(across(start), top, Math.max(across(end) - across(start), 1), bottom - top);
      }
    }
  };
  const y = { range: [0, 1], ticks: [], size: left };
  const plot = new Plot(node, {
    width,
    height: rows.length * pitch + 30,
    top: 4,
    x: scope.axis(rows),
    y,
    paint,
  });
  const name = (series, row) =>
    svg.foreignObject(
      {
        x: above ? 0 : -left,
        y: row * pitch,
        width: above ? width - left : left - 6,
        height: above || pitch,
      },
      html.div({ class: above ? "row-name above" : "row-name" }, plainName(series)),
    );
  plot.add(named ? rows.map(name) : eventNames(rows, pitch, plot));
  const target = (row, at) => {
    const [series, y] = [rows[row], row * pitch + above];
    const x = plot.x(placer(series)(at));
    const mark = svg.path({
      class: "ring",
      d: `M0 ${y}H${plot.width}v${strip}H0zM${x} ${y - 3}v${strip + 6}`,
    });
    return {
      x,
      y,
      mark,
      tip: runTip(series, at, heatLevels(series)(at)),
      open: () => go(seriesAddress(series, at)),
    };
  };
  plot.listen((across, down) => {
    const [row, value] = [Math.floor(down / pitch), plot.valueAt(across)];
    let found = null;
    if (rows[row])
      eachCell(rows[row], (at, start, end) => {
        if (start <= value && value <= end) found = at;
      });
    return found === null ? null : target(row, found);
  });
  followKeys(node, plot, rows, target);
}

function followKeys(node, /** @type {Plot} */ plot, rows, target) {
  let [row, at] = [0, scope.positions(rows[0]).at(-1)];
  const move = (down, along) => {
    const place = placer(rows[row])(at);
    row = clamp(row + down, 0, rows.length - 1);
    const positions = scope.positions(rows[row]);
    const n = down
      ? positions.findLastIndex((one) => placer(rows[row])(one) <= place)
      : positions.indexOf(at);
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
  const groups = [...Map.groupBy(rows.keys(), (row) => nameOf(rows[row]))].filter(
    ([, own]) => own.length * pitch >= 13,
  );
  return groups.map(([name, [first]]) => [
    svg.path({ class: "grid", d: `M${-left} ${first * pitch}H${width}` }),
    svg.text({ x: -left, y: first * pitch + 12 }, name),
  ]);
}
