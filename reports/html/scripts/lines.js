// A chart of several series as lines on one axis.

import { go, seriesAddress } from "./address.js";
import { failedAt } from "./data.js";
import { svg } from "./elements.js";
import { clamp, drawable, extent, padded, percentChange } from "./numbers.js";
import { COLOURS, chartBox, markPath, nearest, Plot, placeOf, ring, runTip } from "./plot.js";
import { scope } from "./scope.js";
import { number } from "./wording.js";

// Of many lines' points, this share at each end may run off the chart, so that spikes do not flatten the rest.
const CLIPPED_SHARE = 0.01;
const LOG_TICKS = [-99.9, -99, -90, -75, -50, 0, 100, 300, 1000, 10_000, 100_000];

/** For changes in percent. Over a wide range it is logarithmic, so that halving and doubling look alike. */
function changeAxis(/** @type {number[]} */ [low, high]) {
  const format = (pct) => (pct ? `${pct > 0 ? "+" : ""}${number(pct)}%` : "0");
  if (low <= -100 || (100 + high) / (100 + low) <= 4)
    return { y: { range: padded([low, high]), format }, of: (pct) => pct };
  const of = (pct) => Math.log(Math.max(1 + pct / 100, 1e-9));
  const range = padded([of(low), of(high)]);
  const inRange = LOG_TICKS.filter((pct) => of(pct) > range[0] && of(pct) < range[1]);
  const ticks = inRange.map((pct) => [of(pct), format(pct)]);
  return { y: /** @type {Axis} */ ({ range, ticks }), of };
}

/**
 * Each line has a `series`, a `colour`, and any `change` that it is shown for. With `relative`, it is drawn as
 * the change from its `level`. `changes` are marked, each with its `textOf`.
 */
export function linesChart(
  lines,
  { relative = false, x, height, changes, textOf = undefined, left = undefined },
) {
  return chartBox({ class: "lines" }, (box) => {
    const heightOf = ({ level }, value) => drawable(relative ? percentChange(level, value) : value);
    const runs = lines.map((line) => {
      const positions = scope.positions(line.series).filter((at) => line.series.values[at] != null);
      return { line, positions, heights: positions.map((at) => heightOf(line, line.series.values[at])) };
    });
    const sorted = Float64Array.from(runs.flatMap((own) => own.heights)).sort();
    const many = lines.length > 2 * COLOURS;
    const clipped = many ? Math.floor(CLIPPED_SHARE * sorted.length) : 0;
    const moved = lines.filter(({ change }) => change && !change.ofStatuses && scope.holds(change.time));
    const levels = [...moved.map((line) => heightOf(line, line.change.after)), ...(relative ? [0] : [])];
    const ends = sorted.length ? extent([sorted[clipped], sorted.at(-1 - clipped), ...levels]) : [0, 0];
    const { y, of } = relative
      ? changeAxis(ends)
      : { y: { range: padded(ends), scale: lines[0].series.scale }, of: (value) => value };
    const dots = !many && sorted.length / lines.length < box.width / 8 ? 4.5 : 0;
    const layers = runs.map(({ line: { series, colour, dashed }, positions, heights }) => ({
      ...{ xs: positions.map((at) => placeOf(series, at)), ys: heights.map(of), colour, dashed },
      ...{ width: many ? 1 : 1.6, alpha: many ? 0.5 : 1, dots: positions.length > 1 ? dots : 4.5 },
    }));
    const plot = new Plot(box, { height, x, y: { ...y, size: left }, layers: layers.toReversed() });
    plot.markChanges(
      changes.filter(({ series }) => series.timed === Boolean(x.time)),
      textOf,
    );
    const failures = lines.flatMap((line) => {
      const failed = scope.positions(line.series).filter((at) => failedAt(line.series, at));
      return failed.map((at) => ({ line, at, x: plot.x(placeOf(line.series, at)), y: plot.height }));
    });
    plot.add(markPath("failed", failures));
    const marksOf = ({ line, positions }, n, { xs, ys } = layers[n]) =>
      positions.map((at, k) => ({ line, at, x: plot.x(xs[k]), y: clamp(plot.y(ys[k]), 0, plot.height) }));
    let targets;
    plot.listen((across, down) => {
      targets ??= [...runs.flatMap((own, n) => marksOf(own, n)), ...failures];
      const found = nearest(targets, across, down);
      if (!found) return null;
      const [{ line, at }, n] = [found, lines.indexOf(found.line)];
      const lit = svg.polyline({ class: "lit", points: marksOf(runs[n], n).map((one) => [one.x, one.y]) });
      const open = () => go(seriesAddress(line.series, at));
      return { ...found, tip: runTip(line.series, at, line.level), mark: [lit, ring(found)], open };
    });
  });
}
