// One series' chart, with its histogram along the right edge. Its points answer to pointer and keyboard.

import { changeView, view } from "./address.js";
import { onKeys } from "./controls.js";
import { bandAt } from "./data.js";
import { html, svg } from "./elements.js";
import { worstFirst } from "./lists.js";
import { clamp, drawable, extent, padded } from "./numbers.js";
import { chartBox, markPath, nearest, Plot, placeOf, ring, runTip, textWidth } from "./plot.js";
import { runsAxis, scope } from "./scope.js";
import { datesOf } from "./times.js";
import { count, joined, number, reading } from "./wording.js";

const FEWEST_IN_VIEW = 10;
const HISTOGRAM_WIDTH = 110;

const isMarked = (point) => point.suspicious || point.failed || point.change || point.reruns.length > 0;

/** Chooses a run. With `reveal`, its details are scrolled into view, since on a phone they lie far below. */
export async function chooseRun(job, reveal = false) {
  await changeView({ job: job.job_id }, { replace: true });
  if (reveal) document.querySelector("#point .reading").scrollIntoView({ block: "nearest" });
}

/** The vertical axis, the histogram's bins, each point's height, and the layers of the level and its noise. */
function numbersAxis(/** @type {Series} */ series, threshold, points, xs) {
  const values = points.flatMap(({ value }) => (value === null ? [] : drawable(value)));
  const [least, most] = extent(values);
  const band = points.map(({ position }) => bandAt(series, position));
  const edge = (side) => band.map(([level, half]) => drawable(level + side * half));
  const edges = [...edge(1), ...edge(-1).reverse()];
  /** @type {Layer[]} */
  const layers = [
    { xs: [...xs, ...xs.toReversed()], ys: edges, colour: "band", filled: true },
    { xs, ys: edge(0), colour: "dim", width: 1 },
  ];
  let [low, high] = series.band.length ? extent([...values, ...edges]) : [0, 1];
  if (least >= 0) low = Math.max(low, 0);
  // A threshold far from every run would flatten them, so it is then only named at the edge.
  const [gate, reach] = [threshold?.value, 3 * (Math.max(high - low, Math.abs(high) / 1000) || 1)];
  if (gate > low - reach && gate < high + reach) [low, high] = extent([low, high, gate]);
  const range = padded([low, high]);
  const fewest = Math.ceil((24 * (most - least)) / (range[1] - range[0]));
  const n = values.length && clamp(fewest, 1, Math.ceil(2 * Math.sqrt(values.length)));
  const width = (most - least) / n;
  const bins = Array.from({ length: n }, (_, k) => {
    const ends = [least + k * width, least + (k + 1) * width];
    return { name: [...new Set(ends)].map((end) => reading(end, series)).join(" to "), ends, runs: 0 };
  });
  for (const value of values) bins[Math.min(Math.floor((value - least) / (width || 1)), n - 1)].runs += 1;
  const y = { range, scale: series.scale, whole: series.unit === "count" && values.every(Number.isInteger) };
  return { y, bins, layers, heightOf: ({ value }) => (value === null ? range[0] : drawable(value)) };
}

/** The same for statuses. Each has a lane, with the failures lowest. */
function statusAxis(/** @type {Series} */ series, points) {
  const fails = (status) => Number(series.failures.includes(status));
  const lanes = [...new Set(series.statuses)].sort((a, b) => fails(b) - fails(a));
  const runs = Map.groupBy(points, (point) => point.status);
  const bins = lanes.map((name, n) => ({ name, ends: [n - 0.15, n + 0.15], runs: runs.get(name)?.length }));
  const ticks = lanes.map((name, n) => [n, name.length > 24 ? `${name.slice(0, 23)}…` : name]);
  const y = /** @type {Axis} */ ({ range: [-0.5, lanes.length - 0.5], ticks });
  return { y, bins, layers: [], heightOf: ({ status }) => lanes.indexOf(status) };
}

function thresholdMark(/** @type {Plot} */ plot, series, { value, label }, from) {
  const exact = plot.y(value);
  const y = clamp(exact, 0, plot.height);
  const offScale = exact < y ? " ↑" : exact > y ? " ↓" : "";
  // The label goes on the failing side, where the fewest points are, if there is room.
  const below = y < 14 || (label.endsWith("floor") && y < plot.height - 16);
  const text = `${label} ${series.scale === 1 ? number(value, 12) : reading(value, series, 12)}${offScale}`;
  return [
    !offScale && svg.path({ class: "threshold", d: `M${Math.max(from, 0)} ${y}H${plot.width}` }),
    svg.text({ class: "label warn end", x: plot.width - 2, y: y + (below ? 14 : -6) }, text),
  ];
}

function histogram(/** @type {Plot} */ plot, bins) {
  const tallest = bins.reduce((a, b) => (b.runs > a.runs ? b : a), { runs: 0 });
  const [x, room] = [plot.width + 8, HISTOGRAM_WIDTH - 16 - textWidth(tallest.runs)];
  const bar = (bin) => {
    const [bottom, top] = bin.ends.map(plot.y);
    const [middle, height] = [(top + bottom) / 2, Math.max(bottom - top - 1, 4)];
    const width = Math.max((room * bin.runs) / tallest.runs, 1);
    const title = svg.title(`${bin.name}: ${count(bin.runs, "run")}`);
    const figure =
      (height > 11 || bin === tallest) && svg.text({ x: x + width + 3, y: middle + 4 }, bin.runs);
    return [svg.rect({ x, y: middle - height / 2, width, height }, title), figure];
  };
  const bars = bins.filter((bin) => bin.runs).map(bar);
  return svg.g({ class: "histogram" }, bars, svg.text({ x, y: -9 }, "histogram"));
}

/** A series with times narrows the whole page's dates, and one without them its own runs. */
function showRuns(/** @type {Series} */ { timed, at, length }, first, last) {
  if (first <= 0 && last >= length - 1) return changeView({ runs: null, from: null, to: null });
  const ends = [first, last].map((n) => clamp(n, 0, length - 1));
  return changeView(timed ? datesOf(ends.map((n) => at[n])) : { runs: `${ends[0] + 1}-${ends[1] + 1}` });
}

/** The chart and its buttons. `points` are those in view. `selected` may be none of them, or undefined. */
export function seriesChart(/** @type {Series} */ series, threshold, points, selected, colourOf) {
  // The keys start from the chosen point, else from the newest.
  const anchor = points.includes(selected) ? points.indexOf(selected) : points.length - 1;
  const [first, last, current] = [0, -1, anchor].map((n) => points.at(n).position);
  const select = (point) => point && chooseRun(point.job);
  const zoom = (factor) => {
    const n = Math.min(Math.max(Math.ceil((last - first + 1) * factor), FEWEST_IN_VIEW), series.length);
    const start = clamp(current - Math.floor(n / 2), 0, series.length - n);
    showRuns(series, start, start + n - 1);
  };
  const actions = {
    ArrowLeft: () => select(points[anchor - 1]),
    ArrowRight: () => select(points[anchor + 1]),
    Home: () => select(points[0]),
    End: () => select(points.at(-1)),
    PageUp: () => select(points.slice(0, anchor).findLast(isMarked)),
    PageDown: () => select(points.slice(anchor + 1).find(isMarked)),
    "+": () => zoom(1 / 2),
    "=": () => zoom(1 / 2),
    "-": () => zoom(2),
  };
  const { suspicious, change } = points[anchor];
  const words = [...runTip(series, current).slice(1), suspicious && "suspicious", change?.kind];
  const attributes = {
    id: "points",
    tabindex: 0,
    role: "slider",
    "aria-label": "Points, oldest first",
    "aria-valuemin": first + 1,
    "aria-valuemax": last + 1,
    "aria-valuenow": current + 1,
    "aria-valuetext": joined(words, ", "),
    onkeydown: onKeys(actions),
  };
  const button = (title, text, key) =>
    html.button({ "aria-label": title, title, onclick: actions[key] }, text);
  const buttons = html.div(
    { class: "buttons" },
    [button("Previous point", "‹", "ArrowLeft"), button("Next point", "›", "ArrowRight")],
    [button("Zoom out", "−", "-"), button("Zoom in on the chosen point", "+", "+")],
  );
  return [
    chartBox(attributes, (box) => drawSeries(box, series, threshold, points, selected, colourOf)),
    buttons,
  ];
}

function drawSeries(box, /** @type {Series} */ series, threshold, points, selected, colourOf) {
  const timed = series.timed && view.get("axis") !== "runs" && series.at[0] < series.at.at(-1);
  const place = ({ position }) => placeOf(series, position, timed);
  const [xs, narrow] = [points.map(place), box.width < 560];
  const x = timed ? scope.axis([series]) : runsAxis(extent(xs));
  const { y, bins, layers, heightOf } = series.band
    ? numbersAxis(series, threshold, points, xs)
    : statusAxis(series, points);
  const dots = points.length > box.width / 4 ? 3.5 : 6;
  const dotted = points.filter((point) => !(series.band && point.value === null && point.failed));
  for (const [colour, own] of Map.groupBy(dotted, colourOf)) {
    layers.push({ xs: own.map(place), ys: own.map(heightOf), colour, dots });
  }
  const height = !series.band ? 200 : narrow ? 290 : 330;
  const plot = new Plot(box, { height, x, y, layers, right: narrow ? 24 : HISTOGRAM_WIDTH });
  const marks = points.map((point, n) => ({ ...point, x: plot.x(xs[n]), y: plot.y(heightOf(point)) }));
  const those = (kind) => marks.filter((mark) => mark[kind]);
  // A re-run's number is not on CI's scale, so its mark stands beside the point that it judged.
  const reruns = marks.filter((mark) => mark.reruns.length).map(({ x, y }) => ({ x: x + 15, y }));
  plot.markChanges(worstFirst(series.changes));
  plot.add(markPath("suspicious", those("suspicious")), markPath("failed", those("failed")));
  plot.add(markPath("rerun", reruns), marks.filter((mark) => mark.position === selected?.position).map(ring));
  if (threshold?.start <= points.at(-1).position) {
    plot.add(thresholdMark(plot, series, threshold, plot.x(placeOf(series, threshold.start, timed))));
  }
  if (!narrow) plot.add(histogram(plot, bins));
  const find = (across, down) => {
    const { x, y, position, job } = nearest(marks, across, down);
    const tip = [...runTip(series, position).slice(1), job.fields.runner];
    return { x, y, tip, open: () => chooseRun(job, true) };
  };
  plot.listen(find, timed ? undefined : ([a, b]) => showRuns(series, Math.floor(a) - 1, Math.ceil(b) - 1));
}
