// What the charts share: the frame with its axes, the tip under the pointer, and dragging to choose dates.

const NARROWEST = 260;
const LETTER_WIDTH = 7;
const LEAST_DRAG = 8;
const CROSS = "m-4-4l8 8m0-8l-8 8";

/** A chart needs its width, so it is drawn once the screen is in place. */
const undrawn = [];

function chartBox(attributes, draw) {
  const node = html("div", { ...attributes, class: `chart ${attributes.class ?? ""}` });
  undrawn.push({ node, draw });
  return node;
}

function drawCharts() {
  const waiting = undrawn.splice(0).filter(({ node }) => node.isConnected);
  const widths = waiting.map(({ node }) => Math.max(node.clientWidth, NARROWEST));
  waiting.forEach(({ node, draw }, n) => draw(node, widths[n]));
}

const labelsWidth = ({ ticks }) =>
  12 + (LETTER_WIDTH + 1) * Math.max(2, ...ticks.map(([, label]) => label.length));

class Plot {
  /** `range` is of times if `timed`, else of run numbers. */
  constructor(node, { width, height, left, right = width - 4, top = 22, range, timed }) {
    Object.assign(this, { node, width, height, left, right, top, bottom: height - 26, range, timed });
    this.inner = [left + 10, right - 10];
    this.x = scale(range, this.inner);
    this.overlay = svg("g", { class: "overlay" });
    this.tip = html("div", { class: "tip", hidden: true });
  }

  xTicks() {
    const [first, last] = this.range;
    if (first === last) return [[first, this.timed ? minute(first) : `run ${first}`]];
    const most = Math.max((this.right - this.left) / 85, 3);
    return this.timed
      ? timeTicks(this.range, most)
      : numberTicks(this.range, most, 1).map(([n, text]) => [n, `run ${text}`]);
  }

  /** `inside` is clipped to the plot, and `outside` is not. */
  draw(yTicks, inside, outside, xTicks = this.xTicks()) {
    const { left, right, bottom, width, height } = this;
    const box = { x: left, y: 0, width: right - left, height: bottom + 6 };
    const xLabel = ([value, label], half = (label.length * LETTER_WIDTH) / 2) => [
      svg("path", { class: "axis", d: `M${this.x(value)} ${bottom}v5` }),
      svg("text", { class: "middle", x: clamp(this.x(value), half, width - half), y: bottom + 19 }, label),
    ];
    const drawing = svg(
      "svg",
      { width, height, "aria-hidden": true },
      yTicks.map(([y, label]) => [
        svg("path", { class: "grid", d: `M${left} ${y}H${right}` }),
        svg("text", { class: "end", x: left - 6, y: y + 4 }, label),
      ]),
      svg("path", { class: "axis", d: `M${left} ${bottom}H${right}` }),
      xTicks.map((tick) => xLabel(tick)),
      svg("svg", { ...box, viewBox: Object.values(box).join(" ") }, inside),
      outside,
      this.overlay,
    );
    fill(this.node, drawing, this.tip);
  }

  /** A change: a line at its likeliest place, shaded where else it may lie. */
  shift(kind, [from, at, to], label) {
    const { top, bottom, left, right } = this;
    const half = label ? (label.length * LETTER_WIDTH) / 2 + 4 : 0;
    return svg(
      "g",
      { class: `shift ${kind}` },
      svg("rect", { x: from, y: top, width: Math.max(to - from, 0), height: bottom - top }),
      svg("path", { d: `M${at} ${top - 4}V${bottom}` }),
      label && svg("text", { class: "middle", x: clamp(at, left + half, right - half), y: top - 9 }, label),
    );
  }

  /**
   * `find` gives the target at a place: its `x`, `y` and `tip`, any `mark` to draw, and `open` for a click.
   * A drag gives `narrow` its two ends.
   */
  listen(find, narrow = this.timed && ((range) => change(datesOf(range)))) {
    const { node } = this;
    const place = ({ clientX, clientY }, box = node.getBoundingClientRect()) => [
      clientX - box.left,
      clientY - box.top,
    ];
    let start = null;
    const dragged = (x) =>
      narrow &&
      start !== null &&
      Math.abs(x - start) >= LEAST_DRAG &&
      extent([start, x]).map((end) => clamp(end, ...this.inner));
    node.onpointerdown = (event) => {
      if (event.button) return;
      [start] = place(event);
      node.setPointerCapture(event.pointerId);
    };
    node.onpointermove = (event) => {
      const ends = dragged(place(event)[0]);
      this.hover(!ends && event.pointerType === "mouse" && find(...place(event)));
      if (ends)
        fill(
          this.overlay,
          svg("rect", { class: "drag", x: ends[0], y: 0, width: ends[1] - ends[0], height: this.bottom }),
        );
    };
    node.onpointerup = (event) => {
      if (start === null) return;
      const ends = dragged(place(event)[0]);
      start = null;
      if (ends && ends[0] < ends[1]) narrow(ends.map(scale(this.inner, this.range)));
      else if (!ends) find(...place(event))?.open();
    };
    node.onpointercancel = () => (start = null);
    node.onpointerleave = () => this.hover(null);
  }

  hover(target) {
    this.tip.hidden = !target;
    fill(this.overlay, target && (target.mark ?? ring(target.x, target.y)));
    if (!target) return;
    fill(
      this.tip,
      target.tip.filter(Boolean).map((line) => html("div", {}, line)),
    );
    const { offsetWidth: width, offsetHeight: height } = this.tip;
    const x = target.x < this.width / 2 ? target.x + 14 : target.x - 14 - width;
    this.tip.style.translate = `${Math.max(x, 0)}px ${clamp(target.y - height - 8, 0, this.height)}px`;
  }
}

const ring = (cx, cy) => svg("circle", { class: "ring", cx, cy, r: 8.5 });

/** Of marks that have an `x` and a `y`. */
function nearest(marks, x, y) {
  const distance = (mark) => Math.hypot(mark.x - x, mark.y - y);
  return marks.reduce((best, mark) => (distance(mark) < distance(best) ? mark : best), marks[0]);
}

/** One path for many marks, so that a long series draws as fast as a short one. */
function markPath(kind, marks, shape) {
  return (
    marks.length > 0 &&
    svg("path", { class: kind, d: marks.map(({ x, y }) => `M${xy(x, y)}${shape}`).join("") })
  );
}

function key(kind, d = "M8 7h0") {
  return svg(
    "svg",
    { viewBox: "0 0 16 14", class: "key" },
    svg("g", { class: kind }, svg("path", { class: kind, d })),
  );
}

const legend = (items) =>
  html(
    "ul",
    { class: "legend" },
    items.filter(Boolean).map((item) => html("li", {}, item)),
  );

function runInWords(series, position) {
  const { commit } = jobAt(series, position);
  return joined([series.timed && minute(series.times[position]), commit?.slice(0, 10)]);
}

/** Halfway between a point and the one before it, where `x` places a position. */
const justBefore = (x, position) => (x(Math.max(position - 1, 0)) + x(position)) / 2;

/** The three places of `Plot.shift`. It may lie anywhere after the last run that was surely before it. */
const shiftPlaces = ({ at, range }, x) => [x(Math.max(range[0] - 1, 0)), justBefore(x, at), x(range[1])];
