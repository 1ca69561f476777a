// A series' chart, with its histogram along the right edge. Its points answer to pointer and keyboard.

const FEWEST_IN_VIEW = 10;
const NARROWEST = 260;
const LETTER_WIDTH = 7;

const isMarked = (point) => point.suspicious || point.failed || point.change || point.reruns.length > 0;

class Chart {
  /** `onSelect` is called with each point that is chosen. */
  constructor(series, onSelect) {
    this.series = series;
    this.onSelect = onSelect;
    const { points } = series;
    this.hasTimes = points.every((point) => point.time !== null) && points[0].time < points.at(-1).time;
    this.along = this.hasTimes ? "time" : "run";
    this.groups = colourGroups(points, colourFields(points)[0]);
    this.inView = points;
    this.selected = points.at(-1);
    this.node = html("div", {
      class: "chart",
      tabindex: 0,
      role: "slider",
      "aria-label": "Points, oldest first",
      "aria-valuemin": 1,
      "aria-valuemax": points.length,
      onkeydown: (event) => this.press(event),
      onclick: (event) => this.select(this.nearest(event)),
      onpointermove: (event) => event.pointerType === "mouse" && this.hover(this.nearest(event)),
      onpointerleave: () => fill(this.hovered),
    });
  }

  select(point) {
    this.selected = point;
    if (this.inView.includes(point)) fill(this.cursor, this.ring(point));
    else this.zoom(1);
    const time = point.time !== null && minute(point.time);
    const words = [this.reading(point), time, point.suspicious && "suspicious", point.change?.kind];
    this.node.setAttribute("aria-valuenow", point.position + 1);
    this.node.setAttribute("aria-valuetext", words.filter(Boolean).join(", "));
    this.onSelect(point);
  }

  /** Shows `factor` times as many points, around the selected one. */
  zoom(factor) {
    const { points } = this.series;
    const n = Math.min(Math.max(Math.ceil(this.inView.length * factor), FEWEST_IN_VIEW), points.length);
    const first = Math.max(Math.min(this.selected.position - Math.floor(n / 2), points.length - n), 0);
    this.inView = points.slice(first, first + n);
    this.draw();
  }

  move(by) {
    this.select(this.series.points[this.selected.position + by] ?? this.selected);
  }

  press(event) {
    const { points } = this.series;
    const at = this.selected.position;
    const action = {
      ArrowLeft: () => this.move(-1),
      ArrowRight: () => this.move(1),
      Home: () => this.select(points[0]),
      End: () => this.select(points.at(-1)),
      PageUp: () => this.select(points.slice(0, at).findLast(isMarked) ?? this.selected),
      PageDown: () => this.select(points.slice(at + 1).find(isMarked) ?? this.selected),
      "+": () => this.zoom(1 / 2),
      "=": () => this.zoom(1 / 2),
      "-": () => this.zoom(2),
    }[event.key];
    if (action && !(event.ctrlKey || event.metaKey || event.altKey)) {
      event.preventDefault();
      action();
    }
  }

  nearest(event) {
    const box = this.node.getBoundingClientRect();
    const distance = (point) =>
      Math.hypot(box.left + this.x(point) - event.clientX, box.top + this.axis.of(point) - event.clientY);
    return this.inView.reduce((best, point) => (distance(point) < distance(best) ? point : best));
  }

  reading(point) {
    return reading(point.value ?? point.status, this.series.unit);
  }

  /** Halfway between a run and the one before it. */
  before(at) {
    return (this.x(this.series.runs[at - 1]) + this.x(this.series.runs[at])) / 2;
  }

  ring(point) {
    return svg("circle", { cx: this.x(point), cy: this.axis.of(point), r: 8.5 });
  }

  hover(point) {
    const text = [this.reading(point), point.time !== null && minute(point.time), point.runner];
    const onLeft = this.x(point) < (this.left + this.right) / 2;
    const place = { x: this.x(point) + (onLeft ? 14 : -14), y: this.axis.of(point) - 10 };
    const label = svg("text", { ...place, class: onLeft ? "" : "end" }, text.filter(Boolean).join(" · "));
    fill(this.hovered, this.ring(point), label);
  }

  draw() {
    const { series, inView } = this;
    const width = Math.max(this.node.clientWidth, NARROWEST);
    const narrow = width < 560;
    const height = !series.band ? 200 : narrow ? 290 : 330;
    [this.top, this.bottom] = [22, height - 26];
    const measured = inView.filter((point) => Number.isInteger(point.run));
    const runs = measured.length ? measured : series.runs;
    this.axis = (series.band ? valueAxis : statusAxis)(series, runs, [this.bottom, this.top]);
    this.left = 10 + LETTER_WIDTH * Math.max(2, ...this.axis.ticks.map(([, label]) => label.length));
    this.right = width - (narrow ? 70 : 120);
    const range = [inView[0][this.along], inView.at(-1)[this.along]];
    const place = scale(range, [this.left + 12, this.right - 12]);
    this.x = (point) => place(point[this.along]);
    this.cursor = svg("g", { class: "cursor" }, this.ring(this.selected));
    this.hovered = svg("g", { class: "hovered" });
    const plot = { x: this.left, y: 0, width: this.right - this.left, height: this.bottom };
    const drawing = svg(
      "svg",
      { width, height, "aria-hidden": true },
      this.drawAxes(range, place),
      // An inner svg clips what lies beyond the points in view.
      svg("svg", { ...plot, viewBox: Object.values(plot).join(" ") }, this.drawBand(), this.drawChanges()),
      this.drawPoints(),
      this.drawThreshold(),
      this.drawHistogram(width),
      this.cursor,
      this.hovered,
    );
    fill(this.node, drawing);
  }

  drawAxes(range, place) {
    const { left, right, bottom } = this;
    const most = Math.max((right - left) / 85, 2.5);
    const ticks =
      this.along === "time"
        ? timeTicks(range, most)
        : numberTicks(range, most, 1).map(([run, label]) => [run, `run ${label}`]);
    return [
      this.axis.ticks.map(([y, label]) => [
        svg("path", { class: "grid", d: `M${left} ${y}H${right}` }),
        svg("text", { class: "end", x: left - 6, y: y + 4 }, label),
      ]),
      svg("path", { class: "axis", d: `M${left} ${bottom}H${right}` }),
      ticks.map(([value, label]) => [
        svg("path", { class: "axis", d: `M${place(value)} ${bottom}v5` }),
        svg("text", { class: "middle", x: place(value), y: bottom + 19 }, label),
      ]),
    ];
  }

  drawBand() {
    const { band, runs, changes } = this.series;
    if (!band) return null;
    // A step is upright, halfway between the runs on its two sides.
    const steps = new Set(changes.filter((change) => change.shape === "step").map((change) => change.index));
    const places = (at) => [
      ...(steps.has(at) ? [this.before(at)] : []),
      this.x(runs[at]),
      ...(steps.has(at + 1) ? [this.before(at + 1)] : []),
    ];
    const edge = (side) =>
      band.flatMap(([at, level, half]) => places(at).map((x) => `${x},${this.axis.y(level + side * half)}`));
    return [
      svg("polygon", { class: "band", points: [...edge(1), ...edge(-1).reverse()].join(" ") }),
      svg("polyline", { class: "level", points: edge(0).join(" ") }),
    ];
  }

  drawChanges() {
    const { top, bottom } = this;
    let labelledTo = -Infinity;
    return this.series.changes.map(({ index, range, kind, size }) => {
      const [from, x, to] = [range[0], index, range[1]].map((at) => this.before(at));
      const half = (size.length * LETTER_WIDTH) / 2 + 4;
      const middle = Math.min(Math.max(x, this.left + half), this.right - half);
      const fits = x > this.left && x < this.right && middle - half > labelledTo;
      if (fits) labelledTo = middle + half;
      return svg(
        "g",
        { class: `shift ${kind}` },
        svg("rect", { x: from, y: top, width: to - from, height: bottom - top }),
        svg("path", { d: `M${x} ${top - 4}V${bottom}` }),
        fits && svg("text", { class: "middle", x: middle, y: top - 9 }, size),
      );
    });
  }

  drawThreshold() {
    const { threshold, runs } = this.series;
    if (!threshold || runs[threshold.start].position > this.inView.at(-1).position) return null;
    const exact = this.axis.y(threshold.value);
    const y = Math.min(Math.max(exact, this.top), this.bottom);
    const from = threshold.start ? Math.max(this.x(runs[threshold.start]), this.left) : this.left;
    const offScale = exact < y ? " ↑" : exact > y ? " ↓" : "";
    // The label goes on the failing side, where the fewest points are, if there is room.
    const below = y < this.top + 6 || (threshold.label.endsWith("floor") && y < this.bottom - 16);
    const label = `${threshold.label} ${number(threshold.value, 12)}${offScale}`;
    return svg(
      "g",
      { class: "threshold" },
      !offScale && svg("path", { d: `M${from} ${y}H${this.right}` }),
      svg("text", { class: "end", x: this.right - 2, y: y + (below ? 14 : -6) }, label),
    );
  }

  /** One path for each kind of mark, so that a long series draws as fast as a short one. */
  drawPoints() {
    const [first, last] = [this.inView[0].position, this.inView.at(-1).position];
    const marks = (kind, points, shape) => {
      const shown = points.filter((point) => point.position >= first && point.position <= last);
      const d = shown.map(
        (point) => `M${this.x(point).toFixed(1)} ${this.axis.of(point).toFixed(1)}${shape}`,
      );
      return d.length > 0 && svg("path", { class: kind, d: d.join("") });
    };
    const crowded = this.inView.length > (this.right - this.left) / 3 ? "crowded" : "";
    const those = (test) => this.inView.filter(test);
    return [
      this.groups.toReversed().map(({ colour, points }) => marks(`dots ${crowded} ${colour}`, points, "h0")),
      marks(
        "suspicious",
        those((point) => point.suspicious),
        "m-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0",
      ),
      this.series.band &&
        marks(
          "failed",
          those((point) => point.failed),
          "m-4-4l8 8m0-8l-8 8",
        ),
      marks(
        "rerun",
        those((point) => point.reruns.length),
        "m15-5l5 5l-5 5l-5-5z",
      ),
    ];
  }

  drawHistogram(width) {
    const { bins } = this.axis;
    const x = this.right + 8;
    const tallest = bins.reduce((a, b) => (b.runs > a.runs ? b : a));
    const room = width - x - 4 - LETTER_WIDTH * number(tallest.runs).length;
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
    const caption = svg("text", { x, y: this.top - 9 }, "histogram");
    return svg("g", { class: "histogram" }, bins.filter((bin) => bin.runs).map(bar), caption);
  }
}
