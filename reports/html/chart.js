// One series' chart, with its histogram along the right edge. Its points answer to pointer and keyboard.

const FEWEST_IN_VIEW = 10;
const CIRCLE = "m-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0";
const DIAMOND = "m15-5l5 5l-5 5l-5-5z";

const isMarked = (point) => point.why || point.failed || point.change || point.reruns.length > 0;

class Chart {
  /** `points` are those in view. `selected` may be none of them, or undefined. */
  constructor(series, threshold, points, selected, groups) {
    Object.assign(this, { series, threshold, points, selected, groups });
    this.timed = series.timed && view.get("axis") !== "runs" && series.at[0] < series.at.at(-1);
    const words = selected && [
      reading(selected.value ?? selected.status, series),
      runInWords(series, selected.position),
    ];
    const attributes = {
      id: "points",
      tabindex: 0,
      role: "slider",
      "aria-label": "Points, oldest first",
      "aria-valuemin": 1,
      "aria-valuemax": series.length,
      "aria-valuenow": (selected ?? points.at(-1)).position + 1,
      "aria-valuetext":
        words && joined([...words, selected.why && "suspicious", selected.change?.kind], ", "),
    };
    this.node = chartBox({ ...attributes, onkeydown: (event) => this.press(event) }, (node, width) =>
      this.draw(width),
    );
  }

  select(point) {
    if (point) change({ job: point.job.job_id }, { replace: true });
  }

  /** The point that the keys start from: the chosen one, else the newest. */
  get anchor() {
    return this.points.includes(this.selected) ? this.points.indexOf(this.selected) : this.points.length - 1;
  }

  move(by) {
    this.select(this.points[this.anchor + by]);
  }

  /** A series with times narrows the whole page's dates, and one without them its own runs. */
  showRuns(first, last) {
    const { timed, at, length } = this.series;
    const all = first <= 0 && last >= length - 1;
    if (!timed) return change({ runs: all ? null : `${first + 1}-${last + 1}` });
    return change(all ? { from: null, to: null } : datesOf([at[first], at[last]]));
  }

  /** Shows `factor` times as many points, around the selected one. */
  zoom(factor) {
    const { length } = this.series;
    const shown = this.points.at(-1).position - this.points[0].position + 1;
    const n = Math.min(Math.max(Math.ceil(shown * factor), FEWEST_IN_VIEW), length);
    const first = clamp(this.points[this.anchor].position - Math.floor(n / 2), 0, length - n);
    this.showRuns(first, first + n - 1);
  }

  press(event) {
    const { points, anchor } = this;
    const action = {
      ArrowLeft: () => this.move(-1),
      ArrowRight: () => this.move(1),
      Home: () => this.select(points[0]),
      End: () => this.select(points.at(-1)),
      PageUp: () => this.select(points.slice(0, anchor).findLast(isMarked)),
      PageDown: () => this.select(points.slice(anchor + 1).find(isMarked)),
      "+": () => this.zoom(1 / 2),
      "=": () => this.zoom(1 / 2),
      "-": () => this.zoom(2),
    }[event.key];
    if (action && !(event.ctrlKey || event.metaKey || event.altKey)) {
      event.preventDefault();
      action();
    }
  }

  draw(width) {
    const { series, points, timed } = this;
    const narrow = width < 560;
    const height = !series.band ? 200 : narrow ? 290 : 330;
    const pixels = [height - 26, 22];
    const axis = series.band
      ? numbersAxis(series, this.threshold, points, pixels)
      : statusAxis(series, points, pixels);
    const range = timed ? scope.span([series]) : [points[0].position + 1, points.at(-1).position + 1];
    const right = narrow ? width - 4 : width - 120;
    const plot = new Plot(this.node, { width, height, left: labelsWidth(axis), right, range, timed });
    const x = (position) => plot.x(timed ? series.at[position] : position + 1);
    Object.assign(this, { axis, plot, x });
    const marks = new Map(points.map((point) => [point, { point, x: x(point.position), y: axis.of(point) }]));
    const chosen = marks.get(this.selected);
    plot.draw(
      axis.ticks,
      [series.band?.length > 0 && this.drawBand(), this.drawChanges()],
      [
        this.drawPoints(marks),
        this.drawThreshold(),
        !narrow && this.drawHistogram(),
        chosen && ring(chosen.x, chosen.y),
      ],
    );
    const find = (...place) => {
      const { point, ...at } = nearest([...marks.values()], ...place);
      const tip = [
        reading(point.value ?? point.status, series),
        runInWords(series, point.position),
        point.job.runner,
      ];
      return { ...at, tip, open: () => this.select(point) };
    };
    plot.listen(find, timed ? undefined : ([a, b]) => this.showRuns(Math.floor(a) - 1, Math.ceil(b) - 1));
  }

  drawBand() {
    const { band, changes } = this.series;
    // A step is upright, halfway between the runs on its two sides.
    const steps = new Set(
      changes.filter((one) => one.shape === "step" && !one.ofStatuses).map((one) => one.at),
    );
    const places = (at, next) => [
      ...(steps.has(at) ? [justBefore(this.x, at)] : []),
      this.x(at),
      ...(steps.has(next) ? [justBefore(this.x, next)] : []),
    ];
    const edge = (side) =>
      band.flatMap(([at, level, half], n) =>
        places(at, band[n + 1]?.[0]).map((x) =>
          xy(x, clamp(this.axis.y(level + side * half), -1e4, this.plot.bottom)),
        ),
      );
    return [
      svg("polygon", { class: "band", points: [...edge(1), ...edge(-1).reverse()].join(" ") }),
      svg("polyline", { class: "level", points: edge(0).join(" ") }),
    ];
  }

  /** Where labels would overlap, the worst regression's wins. */
  drawChanges() {
    const { left, right } = this.plot;
    const taken = [];
    return mostTellingFirst(this.series.changes).map((change) => {
      const places = shiftPlaces(change, this.x);
      const half = (change.size.length * LETTER_WIDTH) / 2 + 4;
      const middle = clamp(places[1], left + half, right - half);
      const fits =
        places[2] > left &&
        places[1] < right &&
        taken.every(([at, reach]) => Math.abs(at - middle) > reach + half);
      if (fits) taken.push([middle, half]);
      return this.plot.shift(change.kind, places, fits && change.size);
    });
  }

  drawThreshold() {
    const { threshold, series } = this;
    const { top, bottom, left, right } = this.plot;
    if (!threshold || threshold.start > this.points.at(-1).position) return null;
    const exact = this.axis.y(threshold.value);
    const y = clamp(exact, top, bottom);
    const from = threshold.start ? Math.max(this.x(threshold.start), left) : left;
    const offScale = exact < y ? " ↑" : exact > y ? " ↓" : "";
    // The label goes on the failing side, where the fewest points are, if there is room.
    const below = y < top + 14 || (threshold.label.endsWith("floor") && y < bottom - 16);
    const value = series.scale === 1 ? number(threshold.value, 12) : reading(threshold.value, series, 12);
    return svg(
      "g",
      { class: "threshold" },
      !offScale && svg("path", { d: `M${from} ${y}H${right}` }),
      svg(
        "text",
        { class: "end", x: right - 2, y: y + (below ? 14 : -6) },
        `${threshold.label} ${value}${offScale}`,
      ),
    );
  }

  drawPoints(marks) {
    const { points, plot, series } = this;
    const those = (test, among = points) => among.filter(test).map((point) => marks.get(point));
    const crowded = points.length > (plot.right - plot.left) / 3 ? "crowded" : "";
    const isDot = (point) => !(series.band && point.value === null && point.failed);
    return [
      this.groups
        .toReversed()
        .map((group) => markPath(`dots ${crowded} ${group.colour}`, those(isDot, group.points), "h0")),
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
    ];
  }

  drawHistogram() {
    const bins = this.axis.bins.filter((bin) => bin.runs);
    const x = this.plot.right + 8;
    const tallest = bins.reduce((a, b) => (b.runs > a.runs ? b : a), { runs: 0 });
    const room = this.plot.width - x - 4 - LETTER_WIDTH * number(tallest.runs).length;
    const bar = ({ name, middle, height, runs }) => {
      const box = {
        x,
        y: middle - height / 2,
        width: Math.max((room * runs) / tallest.runs, 1),
        height: height - 1,
      };
      return [
        svg("rect", box, svg("title", {}, `${name}: ${count(runs, "run")}`)),
        (height > 12 || middle === tallest.middle) &&
          svg("text", { x: x + box.width + 3, y: middle + 3.5 }, number(runs)),
      ];
    };
    return svg(
      "g",
      { class: "histogram" },
      bins.map(bar),
      svg("text", { x, y: this.plot.top - 9 }, "histogram"),
    );
  }
}
