// A chart of several series as lines on one axis.

// Of many points, this share at each end may run off the chart, so that spikes do not flatten the rest.
const CLIPPED_SHARE = 0.01;

/** A value as a multiple of a level, which may be negative. */
const ratioTo = (level, value) => 1 + (value - level) / Math.abs(level);

/**
 * Each line has a `series`, a `colour`, and any `change` that it is shown for. With `relative`, it is drawn
 * as the change from its `level`. `frame` has the `range`, `timed`, `height` and `shifts` to mark.
 */
function linesChart(lines, relative, frame) {
  return chartBox({ class: "lines" }, (node, width) => {
    const { range, timed, height } = frame;
    const heightOf = ({ level }, value) => drawable(relative ? ratioTo(level, value) : value);
    const numbered = (series) => scope.positions(series).filter((at) => series.values[at] != null);
    const heights = lines.flatMap((line) =>
      numbered(line.series).map((at) => heightOf(line, line.series.values[at])),
    );
    const sorted = Float64Array.from(heights).sort();
    const clipped = lines.length > COLOURS ? Math.floor(CLIPPED_SHARE * sorted.length) : 0;
    const levels = lines.flatMap((line) =>
      line.change && !line.change.ofStatuses && scope.holds(line.change.time)
        ? heightOf(line, line.change.after)
        : [],
    );
    const ends = sorted.length
      ? extent([sorted[clipped], sorted.at(-1 - clipped), ...levels, ...(relative ? [1] : [])])
      : [1, 1];
    const pixels = [height - 26, 22];
    const axis = relative ? ratioAxis(ends, pixels) : valueAxis(padded(ends), pixels, lines[0].series);
    // Stacked charts share their left edge, so that their times line up.
    const plot = new Plot(node, {
      width,
      height,
      left: Math.max(labelsWidth(axis), frame.left),
      range,
      timed,
    });
    const placer = (series) => (at) => plot.x(timed ? series.at[at] : at + 1);
    const drawn = lines.map((line) => {
      const { series } = line;
      const x = placer(series);
      const y = (at) => clamp(axis.y(heightOf(line, series.values[at])), -1e4, 1e4);
      const marks = numbered(series).map((at) => ({ line, at, x: x(at), y: y(at) }));
      const failures = scope.positions(series).filter((at) => failedAt(series, at));
      return { line, marks, failures: failures.map((at) => ({ line, at, x: x(at), y: plot.bottom })) };
    });
    const path = ({ marks }, kind) =>
      marks.length > 0 &&
      svg("path", { class: kind, d: `M${marks.map(({ x, y }) => xy(x, y)).join(" ")}h0` });
    const many = lines.length > COLOURS ? "many" : "";
    const sparse = !many && heights.length / lines.length < (plot.right - plot.left) / 8;
    const shift = ([change, label]) =>
      plot.shift(change.kind, shiftPlaces(change, placer(change.series)), label);
    plot.draw(axis.ticks, [
      relative && svg("path", { class: "axis", d: `M${plot.left} ${axis.y(1)}H${plot.right}` }),
      drawn
        .toReversed()
        .map((one) => [
          path(one, `line ${many} ${one.line.colour}`),
          sparse && markPath(`dots small ${one.line.colour}`, one.marks, "h0"),
        ]),
      frame.shifts
        .filter(([change]) => (!timed || change.series.timed) && scope.holds(change.time))
        .map(shift),
      markPath(
        "failed",
        drawn.flatMap((one) => one.failures),
        CROSS,
      ),
    ]);
    const targets = drawn.flatMap((one) => [...one.marks, ...one.failures]);
    plot.listen((...place) => {
      if (!targets.length) return null;
      const { line, at, x, y } = nearest(targets, ...place);
      const { series, level } = line;
      const value = series.values[at];
      const figures = [
        reading(resultAt(series, at), series),
        level && value != null && signed(100 * (ratioTo(level, value) - 1)),
      ];
      return {
        ...{ x, y, tip: [plainName(series), joined(figures), runInWords(series, at)] },
        mark: [path(drawn[lines.indexOf(line)], "line lit"), ring(x, y)],
        open: () => go(seriesAddress(series, at)),
      };
    });
  });
}
