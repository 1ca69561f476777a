// One sweep: its two lines, the change at each step, and its numbers.

import { go, screenAddress, seriesAddress } from "./address.js";
import { html, table } from "./elements.js";
import { drawable, extent, padded, percentChange } from "./numbers.js";
import { chartBox, nearest, Plot } from "./plot.js";
import { harmOf } from "./sides.js";
import { byName, joined, reading, seriesName, signed } from "./wording.js";

export const SIDE_STYLES = [{ colour: "colour-rest", dashed: true }, { colour: "colour-0" }];

export const isNumeric = (name, steps) => steps.every(({ fields }) => Number.isFinite(Number(fields[name])));

/** The two values of a step, in the unit of the series `first`. */
const inUnitOf = (first, { series, values }) =>
  values.map((value) => value && drawable((value * series.unitSize) / first.unitSize));

export function sweepFigure({ name, label, tied, steps: found }) {
  const [{ series: first, across }] = found;
  const numeric = isNumeric(name, found);
  const order = numeric ? (a, b) => a - b : byName;
  const sorted = found.toSorted((a, b) => order(a.fields[name], b.fields[name]));
  const [least, most] = [0, -1].map((end) => Number(sorted.at(end).fields[name]));
  const steps = sorted.map((step, n) => {
    const [text, pct] = [step.fields[name], percentChange(step.values[0], step.values[1])];
    // A label that doubles at each step is spread evenly.
    const place = !numeric ? n : least > 0 && most / least >= 8 ? Math.log(text) : Number(text);
    const xs = across ? inUnitOf(across.series, step.across) : [place, place];
    return { ...step, text, pct, xs, ys: inUnitOf(first, step), size: signed(pct) };
  });
  const numbers = (ys, series) => ys.map((value) => (value === null ? "no run" : reading(value, series)));
  const draw = (box) => {
    const layers = SIDE_STYLES.map((style, side) => {
      const own = steps.filter(({ xs, ys }) => xs[side] !== null && ys[side] !== null);
      const [xs, ys] = ["xs", "ys"].map((values) => own.map((step) => step[values][side]));
      return { ...style, width: 1.6, dots: 6, xs, ys, own };
    });
    const [xRange, yRange] = ["xs", "ys"].map((values) => extent(layers.flatMap((layer) => layer[values])));
    // Where labels do not all fit, those of the worst steps stay.
    const byHarm = steps.toSorted((a, b) => harmOf(first, b.pct) - harmOf(first, a.pct));
    const ticks = byHarm.map(({ xs, text }) => [xs[0], text]);
    const x = across ? { range: padded(xRange), scale: across.series.scale } : { range: xRange, ticks };
    const y = { range: padded(extent([0, ...yRange])), scale: first.scale };
    const plot = new Plot(box, { height: 220, x, y, layers });
    const labelOf = ({ xs, size, tone, text }) => ({
      x: plot.x(xs[1]),
      text: joined([size, across && text], " at "),
      tone,
    });
    plot.label(byHarm.filter(({ size, xs }) => size && xs[1] !== null).map(labelOf));
    const marks = layers.flatMap(({ own, xs, ys }) =>
      own.map((step, n) => ({ ...step, x: plot.x(xs[n]), y: plot.y(ys[n]) })),
    );
    plot.listen((right, down) => {
      const { x, y, text, xs, ys, size, series } = nearest(marks, right, down);
      const other = across && numbers(xs, across.series).join(" → ");
      const tip = [`${name}=${text}`, joined([numbers(ys, first).join(" → "), size]), other];
      return { x, y, tip, open: () => go(seriesAddress(series)) };
    });
  };
  const row = ({ series, text, ys, size, tone }) => {
    const cells = [html.a({ href: seriesAddress(series) }, text), ...numbers(ys, first)].map((one) =>
      html.td(one),
    );
    return html.tr(cells, html.td({ class: tone }, size));
  };
  const headers = [name, "Before", "After", "Change"].map((title) => html.th(title));
  const caption = [
    `${first.shownUnit ?? first.metric} against ${across ? joined([across.series.metric, across.series.shownUnit], " in ") : name}`,
    tied.length && `${tied.join(", ")} also ${tied.length > 1 ? "vary" : "varies"}`,
    first.direction && `${first.direction} is better`,
  ];
  const together = screenAddress("together", { pick: [...new Set(steps.map(({ series }) => series.id))] });
  return html.figure(
    { class: "card" },
    html.h3(html.a({ href: together, class: "item" }, seriesName({ ...first, label }))),
    chartBox({ class: "sweep" }, draw),
    html.figcaption({ class: "dim" }, joined(caption)),
    html.details(html.summary("Numbers"), table("steps", headers, steps.map(row))),
  );
}
