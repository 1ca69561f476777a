// One series' chart, with its histogram along the right edge. Its points answer to pointer and keyboard.

import { changeView, view } from "./address.js";
import { onKeys } from "./controls.js";
import { svg } from "./elements.js";
import { worstFirst } from "./lists.js";
import { clamp, drawable, extent, padded } from "./numbers.js";
import {
  CROSS,
  chartBox,
  justBefore,
  markPath,
  nearest,
  Plot,
  placer,
  ring,
  runTip,
  textWidth,
} from "./plot.js";
import { runsAxis, scope } from "./scope.js";
import { datesOf } from "./times.js";
import { count, joined, number, reading } from "./wording.js";

const FEWEST_IN_VIEW = 10;
const HISTOGRAM_WIDTH = 110;
export const CIRCLE = "m-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0";
export const DIAMOND = "m15-5l5 5l-5 5l-5-5z";

const isMarked = (point) => point.why || point.failed || point.change || point.reruns.length > 0;

/** Chooses a run. With `reveal`, its details are scrolled into view, since on a phone they lie far below. */
export async function chooseRun(job, reveal = false) {
  await changeView({ job: job.job_id }, { replace: true });
  if (reveal) document.querySelector("#point .reading").scrollIntoView({ block: "nearest" });
}

/** The vertical axis, the histogram's bins, and each point's height. */
function numbersAxis(/** @type {Series} */ series, threshold, points) {
  const values = points.flatMap(({ value }) => (value === null ? [] : drawable(value)));
  const [least, most] = extent(values);
  const first = Math.max(
    series.band.findLastIndex(([at]) => at <= points[0].position),
    0,
  );
  const corners = series.band.slice(
    first,
    series.band.findIndex(([at]) => at >= points.at(-1).position) + 1 || undefined,
  );
  const edges = corners.flatMap(([, level, half]) => [level - half, level + half].map(drawable));
  let [low, high] = values.length + edges.length ? extent([...values, ...edges]) : [0, 1];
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
  return { y, bins, heightOf: ({ value }) => (value === null ? range[0] : drawable(value)) };
}

/** The same for statuses. Each has a lane, with the failures lowest. */
function statusAxis(/** @type {Series} */ series, points) {
  const fails = (status) => Number(series.failures.includes(status));
  const lanes = [...new Set(series.statuses)].sort((a, b) => fails(b) - fails(a));
  const runs = Map.groupBy(points, (point) => point.status);
  const bins = lanes.map((name, n) => ({ name, ends: [n - 0.15, n + 0.15], runs: runs.get(name)?.length }));
  /** @type {Axis} */
  const y = {
    range: [-0.5, lanes.length - 0.5],
    ticks: lanes.map((name, n) => [n, name.length > 24 ? `${name.slice(0, 23)}…` : name]),
  };
  return { y, bins, heightOf: ({ status }) => lanes.indexOf(status) };
}

/** The noise band and the level. A step is upright, halfway between the runs on its two sides. */
function bandLayers(/** @type {Series} */ { band, changes }, place) {
  const steps = new Set(
    changes.filter((one) => one.shape === "step" && !one.ofStatuses).map((one) => one.at),
  );
  const corners = band.flatMap(([at, level, half], n) => {
    const [before, after] = [at, band[n + 1]?.[0]].map((one) =>
      steps.has(one) ? [justBefore(place, one)] : [],
    );
    return [...before, place(at), ...after].map((x) => ({ x, level, half }));
  });
  const xs = corners.map(({ x }) => x);
  const [low, middle, high] = [-1, 0, 1].map((side) =>
    corners.map(({ level, half }) => drawable(level + side * half)),
  );
  return [
    { xs: [...xs, ...xs.toReversed()], ys: [...high, ...low.reverse()], colour: "band", filled: true },
    { xs, ys: middle, colour: "dim", width: 1 },
  ];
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
  const [x, room] = [plot.width + 8, HISTOGRAM_WIDTH - 16 - textWidth(number(tallest.runs))];
  const bar = (bin) => {
    const [bottom, top] = bin.ends.map(plot.y);
    const [middle, height] = [(top + bottom) / 2, Math.max(bottom - top - 1, 4)];
    const width = Math.max((room * bin.runs) / tallest.runs, 1);
    return [
      svg.rect(
        { x, y: middle - height / 2, width, height },
        svg.title(`${bin.name}: ${count(bin.runs, "run")}`),
      ),
      (height > 11 || bin === tallest) && svg.text({ x: x + width + 3, y: middle + 4 }, number(bin.runs)),
    ];
  };
  return svg.g(
    { class: "histogram" },
    bins.filter((bin) => bin.runs).map(bar),
    svg.text({ x, y: -9 }, "histogram"),
  );
}

export class Chart {
  /** `points` are those in view. `selected` may be none of them, or undefined. */
  constructor(/** @type {Series} */ series, threshold, points, selected, groups) {
    [this.series, this.points, this.selected] = [series, points, selected];
    /** The point that the keys start from: the chosen one, else the newest. */
    this.anchor = points.includes(selected) ? points.indexOf(selected) : points.length - 1;
    const words = selected && [
      ...runTip(series, selected.position).slice(1),
      selected.why && "suspicious",
      selected.change?.kind,
    ];
    const attributes = {
      id: "points",
      tabindex: 0,
      role: "slider",
      "aria-label": "Points, oldest first",
      "aria-valuemin": points[0].position + 1,
      "aria-valuemax": points.at(-1).position + 1,
      "aria-valuenow": points[this.anchor].position + 1,
      "aria-valuetext": words && joined(words, ", "),
      onkeydown: onKeys({
        ArrowLeft: () => this.move(-1),
        ArrowRight: () => this.move(1),
        Home: () => this.select(points[0]),
        End: () => this.select(points.at(-1)),
        PageUp: () => this.select(points.slice(0, this.anchor).findLast(isMarked)),
        PageDown: () => this.select(points.slice(this.anchor + 1).find(isMarked)),
        "+": () => this.zoom(1 / 2),
        "=": () => this.zoom(1 / 2),
        "-": () => this.zoom(2),
      }),
    };
    this.node = chartBox(attributes, (node, width) => this.draw(node, width, threshold, groups));
  }

  select(point) {
    if (point) chooseRun(point.job);
  }

  move(by) {
    this.select(this.points[this.anchor + by]);
  }

  /** A series with times narrows the whole page's dates, and one without them its own runs. */
  showRuns(first, last) {
    const { timed, at, length } = this.series;
    const all = first <= 0 && last >= length - 1;
    if (!timed) return changeView({ runs: all ? null : `${Math.max(first, 0) + 1}-${last + 1}` });
    return changeView(
      all ? { from: null, to: null } : datesOf([first, last].map((n) => at[clamp(n, 0, length - 1)])),
    );
  }

  /** Shows `factor` times as many points, around the selected one. */
  zoom(factor) {
    const { length } = this.series;
    const shown = this.points.at(-1).position - this.points[0].position + 1;
    const n = Math.min(Math.max(Math.ceil(shown * factor), FEWEST_IN_VIEW), length);
    const first = clamp(this.points[this.anchor].position - Math.floor(n / 2), 0, length - n);
    this.showRuns(first, first + n - 1);
  }

  draw(node, width, threshold, groups) {
    const { series, points } = this;
    const timed = series.timed && view.get("axis") !== "runs" && series.at[0] < series.at.at(-1);
    const [place, narrow] = [placer(series, timed), width < 560];
    const x = timed ? scope.axis([series]) : runsAxis([points[0].position + 1, points.at(-1).position + 1]);
    const { y, bins, heightOf } = series.band
      ? numbersAxis(series, threshold, points)
      : statusAxis(series, points);
    const dots = groups.toReversed().map(({ colour, points: own }) => {
      const shown = own.filter((point) => !(series.band && point.value === null && point.failed));
      return {
        xs: shown.map((one) => place(one.position)),
        ys: shown.map(heightOf),
        colour,
        dots: points.length > width / 4 ? 3.5 : 6,
      };
    });
    const layers = [...(series.band ? bandLayers(series, place) : []), ...dots];
    const height = !series.band ? 200 : narrow ? 290 : 330;
    const plot = new Plot(node, { width, height, x, y, layers, right: narrow ? 24 : HISTOGRAM_WIDTH });
    const marks = points.map((point) => ({
      point,
      x: plot.x(place(point.position)),
      y: plot.y(heightOf(point)),
    }));
    const those = (test) => marks.filter(({ point }) => test(point));
    plot.markChanges(worstFirst(series.changes).map((change) => ({ change, place, text: change.size })));
    plot.add(
      markPath(
        "suspicious",
        those((point) => point.why),
        CIRCLE,
      ),
      markPath(
        "failed",
        those((point) => point.failed),
        CROSS,
      ),
      markPath(
        "rerun",
        those((point) => point.reruns.length),
        DIAMOND,
      ),
      threshold?.start <= points.at(-1).position &&
        thresholdMark(plot, series, threshold, plot.x(place(threshold.start))),
      !narrow && histogram(plot, bins),
      those((point) => point === this.selected).map(ring),
    );
    const find = (across, down) => {
      const mark = nearest(marks, across, down);
      const { position, job } = mark.point;
      return {
        ...mark,
        tip: [...runTip(series, position).slice(1), job.fields.runner],
        open: () => chooseRun(job, true),
      };
    };
    plot.listen(find, timed ? undefined : ([a, b]) => this.showRuns(Math.floor(a) - 1, Math.ceil(b) - 1));
  }
}
