// What the charts share. uPlot draws axes, lines and dots; labels and marks are SVG on top of it.

import { changeView } from "./address.js";
import { jobAt, resultAt } from "./data.js";
import { fill, html, svg } from "./elements.js";
import { clamp, DAY, extent, percentChange } from "./numbers.js";
import { datesOf, minute } from "./times.js";
import { joined, labelAt, number, plainName, reading, signed } from "./wording.js";

const NARROWEST = 260;
const LEAST_DRAG = 8;
const FONT = "12px system-ui, sans-serif";
export const COLOURS = 10;
const SHAPES = {
  suspicious: "m-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0",
  failed: "m-4-4l8 8m0-8l-8 8",
  rerun: "m0-5l5 5l-5 5l-5-5z",
  dots: "h0",
  line: "m-7 0h14",
  threshold: "m-8 0h16",
  shift: "m0-7v14",
  bar: "m0-6v12",
  band: "m-8-5h16v10h-16z",
};

const inUtc = (time) => uPlot.tzDate(new Date(time), "Etc/UTC");
const ruler = document.createElement("canvas").getContext("2d");
const undrawn = [];
const drawn = [];
const colours = new Map();

ruler.font = FONT;
export const textWidth = (text) => ruler.measureText(text).width;

/** Each is read once for a screen, since reading one makes the browser restyle all that was just added. */
export function cssColour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.head).getPropertyValue(`--${name}`));
  return colours.get(name);
}

/** A chart needs its width, so `draw` is called once the screen is in place. */
export function chartBox(attributes, draw) {
  const node = html.div({ ...attributes, class: `chart ${attributes.class ?? ""}` });
  undrawn.push({ node, draw });
  return node;
}

export function drawCharts() {
  for (const old of drawn.splice(0)) old.destroy();
  colours.clear();
  const waiting = undrawn.splice(0).filter(({ node }) => node.isConnected);
  const boxes = waiting.map(({ node }) => ({ node, width: Math.max(node.clientWidth, NARROWEST) }));
  for (const [n, { draw }] of waiting.entries()) draw(boxes[n]);
}

/** Of labels with an `x` and a `text`, those that fit side by side. The earlier ones win. */
function spaced(labels) {
  const kept = [];
  const apart = (a, b) => Math.abs(a.x - b.x) > (textWidth(a.text) + textWidth(b.text)) * 0.55 + 4;
  for (const label of labels) if (kept.every((other) => apart(label, other))) kept.push(label);
  return kept;
}

function timeLabel(time, step) {
  const pattern = step >= 28 * DAY ? "{MMM} {YYYY}" : time % DAY ? "{HH}:{mm}" : "{MMM} {D}";
  return uPlot.fmtDate(pattern)(inUtc(time));
}

/** uPlot finds no ticks for very large or small values, so those are moved near 1. */
function zoomOf(/** @type {Axis} */ { range, scale = 1, time }) {
  const size = scale * Math.max(...range.map(Math.abs));
  return !time && size && (size > 1e9 || size < 1e-5) ? 10 ** -Math.floor(Math.log10(size)) : 1;
}

/** @param {Axis} axis @returns {import("uplot").Axis} */
function axisOptions(axis, across) {
  const { time, ticks, whole, format = (value) => number(value, 8) } = axis;
  const rule = { stroke: cssColour("rule"), width: 1 };
  const fitting = (u) => {
    const all = ticks.map(([value, text]) => ({ value, text, x: u.valToPos(value, "x") }));
    return (across ? spaced(all) : all).map((tick) => tick.value);
  };
  const label = (value, step) => {
    if (ticks) return ticks.find(([at]) => at === value)[1];
    return time ? timeLabel(value, step) : whole && value % 1 ? null : format(value / zoomOf(axis));
  };
  return {
    font: FONT,
    stroke: cssColour("dim"),
    grid: { ...rule, show: !across },
    ticks: { ...rule, show: across, size: 4 },
    border: { ...rule, show: across },
    gap: 4,
    space: across ? 72 : 24,
    size: (_, labels) => axis.size ?? (across ? 26 : 8 + Math.max(0, ...(labels ?? []).map(textWidth))),
    values: (_, splits, _index, _space, step) => splits.map((value) => label(value, step)),
    ...(ticks && { splits: fitting }),
  };
}

/** @param {Layer} layer @returns {import("uplot").Series} */
function layerOptions({ xs, colour, width = 0, dots = 0, dashed, filled, alpha = 1 }) {
  const stroke = cssColour(colour);
  const paths = (u, index) => /** @type {any} */ (uPlot.paths.points())(u, index, 0, xs.length - 1);
  const points = { show: dots > 0, size: dots, width: 0, fill: stroke, paths };
  const line =
    width || filled ? { dash: dashed ? [6, 5] : [], fill: filled ? stroke : null } : { paths: () => null };
  return { stroke, width, alpha, spanGaps: true, pxAlign: 0, points, ...line };
}

/** Its places are in pixels from the top left of the area inside the axes. */
export class Plot {
  constructor({ node, width }, /** @type {PlotOptions} */ { height, x, y, layers = [], ...frame }) {
    const { top = 22, right = 24, paint } = frame;
    const [kx, ky] = [x, y].map((axis) => (axis.scale ?? 1) * zoomOf(axis));
    const margin = (x.range[1] - x.range[0]) / 70 || (x.time ? DAY : 1);
    const [from, to] = [x.range[0] - margin, x.range[1] + margin];
    // uPlot needs one layer, even an empty one.
    const shown = layers.filter((layer) => layer.xs.length);
    if (!shown.length) shown.push({ xs: [], ys: [], colour: "dim" });
    const data = shown.map(({ xs, ys }) => [xs.map((value) => value * kx), ys.map((value) => value * ky)]);
    /** @type {import("uplot").Options} */
    const options = {
      ...{ width, height, mode: 2, ms: 1, tzDate: inUtc, padding: [top, right, 0, null] },
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: Boolean(x.time), range: [from * kx, to * kx] },
        y: { range: [y.range[0] * ky, y.range[1] * ky] },
      },
      axes: [axisOptions(x, true), axisOptions(y, false)],
      series: [{}, ...shown.map(layerOptions)],
      hooks: { draw: paint ? [paint] : [] },
    };
    // A batch draws at once, so that the marks can be placed.
    const u = new uPlot(options, /** @type {any} */ ([null, ...data]), (self, init) => {
      node.append(self.root);
      self.batch(() => init());
    });
    drawn.push(u);
    this.u = u;
    this.timed = x.time;
    this.left = u.bbox.left / uPlot.pxRatio;
    this.width = u.bbox.width / uPlot.pxRatio;
    this.height = u.bbox.height / uPlot.pxRatio;
    this.x = (value) => (this.width * (value - from)) / (to - from);
    this.y = (value) => this.height * ((y.range[1] - value) / (y.range[1] - y.range[0]));
    this.valueAt = (across) => from + (across / this.width) * (to - from);
    this.range = x.range;
    this.pointed = svg.g();
    this.marks = svg.svg({ class: "marks" }, this.pointed);
    this.tip = html.div({ class: "tip", role: "log", hidden: true });
    u.over.append(this.marks, this.tip);
  }

  add(...marks) {
    this.pointed.before(svg.g(marks));
  }

  /** Labels along the top, each with an `x`, a `text` and a `tone`. Where they overlap, the earlier stays. */
  label(labels) {
    const inside = labels.map((one) => {
      const half = 0.6 * textWidth(one.text);
      return { ...one, x: clamp(one.x, half - this.left, this.width + 20 - half) };
    });
    this.add(spaced(inside).map(({ x, text, tone }) => svg.text({ class: `label ${tone}`, x, y: -9 }, text)));
  }

  /** Each change is a line at its likeliest place, shaded where else it may lie. */
  markChanges(/** @type {Change[]} */ changes, textOf = (change) => change.size) {
    const labels = changes.flatMap((change) => {
      const { series, at, range, kind } = change;
      const across = (n) => this.x(placeOf(series, Math.max(n, 0), this.timed));
      const [from, to] = [range[0] - 1, range[1]].map((n) => clamp(across(n), 0, this.width));
      const x = (across(at - 1) + across(at)) / 2;
      this.add(svg.rect({ class: `shade ${kind}`, x: from, width: to - from, height: this.height }));
      if (x < 0 || x > this.width) return [];
      this.add(svg.path({ class: `shift ${kind}`, d: `M${x} -4V${this.height}` }));
      return textOf(change) ? { x, text: textOf(change), tone: kind } : [];
    });
    this.label(labels);
  }

  /**
   * `find` gives the target at a place: its `x`, `y` and `tip`, any `mark` to draw, and `open` for a click.
   * A drag gives `narrow` its two ends. uPlot's own cursor would not follow a finger.
   */
  listen(find, narrow = this.timed && ((range) => changeView(datesOf(range)))) {
    const { root, over } = this.u;
    const place = ({ x, y }, box = over.getBoundingClientRect()) => [x - box.left, y - box.top];
    let start = null;
    const dragged = (x) => {
      if (!narrow || start === null || Math.abs(x - start) < LEAST_DRAG) return null;
      return extent([start, x]).map((end) => clamp(end, 0, this.width));
    };
    root.onpointerdown = (event) => {
      if (event.button) return;
      [start] = place(event);
      root.setPointerCapture(event.pointerId);
    };
    root.onpointermove = (event) => {
      const [x, to] = dragged(place(event)[0]) ?? [];
      this.hover(!to && event.pointerType === "mouse" && find(...place(event)));
      if (to) fill(this.pointed, svg.rect({ class: "drag", x, width: to - x, height: this.height }));
    };
    root.onpointerup = (event) => {
      const ends = dragged(place(event)[0]);
      if (ends) narrow(ends.map((end) => clamp(this.valueAt(end), this.range[0], this.range[1])));
      else if (start !== null) find(...place(event))?.open();
      start = null;
    };
    root.onpointerleave = () => {
      start = null;
      this.hover(null);
    };
  }

  hover(target) {
    this.tip.hidden = !target;
    fill(this.pointed, target && (target.mark ?? ring(target)));
    if (!target) return;
    const lines = target.tip.map((line) => line && html.div(line));
    fill(this.tip, lines);
    const { offsetWidth: width, offsetHeight: height } = this.tip;
    const x = target.x < this.width / 2 ? target.x + 14 : target.x - 14 - width;
    const y = target.y > height + 8 ? target.y - height - 8 : target.y + 20;
    this.tip.style.translate = `${clamp(x, -this.left, this.width - width)}px ${y}px`;
  }
}

export const ring = ({ x, y }) => svg.circle({ class: "ring", cx: x, cy: y, r: 8.5 });

/** A point's value on the horizontal axis: its time, or its number. */
export const placeOf = (series, at, timed = series.timed) => (timed ? series.at[at] : at + 1);

/** Of marks that have an `x` and a `y`. */
export function nearest(marks, x, y) {
  const distance = (mark) => Math.hypot(mark.x - x, mark.y - y);
  return marks.reduce((best, mark) => (distance(mark) < distance(best) ? mark : best), marks[0]);
}

/** One path for many marks. The first word of `kind` names their shape. */
export function markPath(kind, marks) {
  const d = marks.map(({ x, y }) => `M${x} ${y}${SHAPES[kind.split(" ")[0]]}`).join("");
  return d && svg.path({ class: kind, d });
}

/** A legend's sample of a mark. */
export function key(kind, colour) {
  const path = markPath(kind, [{ x: 8, y: 7 }]);
  if (colour) path.style.stroke = `var(--${colour})`;
  return svg.svg({ viewBox: "0 0 16 14", class: "key" }, path);
}

export const lineKey = ({ colour, dashed = false }) => key(dashed ? "line dashed" : "line", colour);
export const legend = (items) => html.ul({ class: "legend" }, ...items.map((item) => item && html.li(item)));

/** The tip for a run, with its change from `level`. */
export function runTip(series, at, level) {
  const pct = level ? percentChange(level, series.values[at]) : null;
  return [
    plainName({ ...series, label: labelAt(series, at) }),
    joined([reading(resultAt(series, at), series), pct !== null && signed(pct)]),
    joined([series.timed && minute(series.times[at]), jobAt(series, at).commit?.slice(0, 10)]),
  ];
}
