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
  const sorted = found.toSorted((a, b) =>
    numeric ? a.fields[name] - b.fields[name] : byName(a.fields[name], b.fields[name]),
  );
  const [least, most] = [0, -1].map((end) => Number(sorted.at(end).fields[name]));
  const steps = sorted.map((step, n) => {
    const [text, pct] = [step.fields[name], percentChange(step.values[0], step.values[1])];
    // A label that doubles at each step is spread evenly.
    const place = !numeric ? n : least > 0 && most / least >= 8 ? Math.log(text) : Number(text);
    const xs = across ? inUnitOf(across.series, step.across) : [place, place];
    return { ...step, text, pct, xs, ys: inUnitOf(first, step), size: pct === null ? "" : signed(pct) };
  });
  const numbers = (ys, series) => ys.map((value) => (value === null ? "no run" : reading(value, series)));
  const draw = (node, width) => {
    const runs = [0, 1].map((side) =>
      steps
        .filter(({ xs, ys }) => xs[side] !== null && ys[side] !== null)
        .map((step) => ({ step, x: step.xs[side], y: step.ys[side] })),
    );
    const layers = runs.map((own, side) => ({
      xs: own.map(({ x }) => x),
      ys: own.map(({ y }) => y),
      width: 1.6,
      dots: 6,
      ...SIDE_STYLES[side],
    }));
    const [xRange, yRange] = ["xs", "ys"].map((values) => extent(layers.flatMap((layer) => layer[values])));
    const byHarm = steps.toSorted((a, b) => harmOf(first, b.pct) - harmOf(first, a.pct));
    const x = across
      ? { range: padded(xRange), scale: across.series.scale }
      : { range: xRange, ticks: byHarm.map(({ xs, text }) => [xs[0], text]) };
    const plot = new Plot(node, {
      width,
      height: 220,
      x,
      y: { range: padded(extent([0, ...yRange])), scale: first.scale },
      layers,
    });
    const marks = runs.map((own) => own.map(({ step, x, y }) => ({ step, x: plot.x(x), y: plot.y(y) })));
    const sized = byHarm.filter(({ size, xs }) => size && xs[1] !== null);
    plot.label(
      sized.map(({ xs, size, tone, text }) => ({
        x: plot.x(xs[1]),
        text: across ? `${size} at ${text}` : size,
        tone,
      })),
    );
    plot.listen((right, down) => {
      const mark = nearest(marks.flat(), right, down);
      const { text, xs, ys, size, series } = mark.step;
      const tip = [
        `${name}=${text}`,
        joined([numbers(ys, first).join(" → "), size]),
        across && numbers(xs, across.series).join(" → "),
      ];
      return { ...mark, tip, open: () => go(seriesAddress(series)) };
    });
  };
  const row = ({ series, text, ys, size, tone }) =>
    html.tr(
      html.td(html.a({ href: seriesAddress(series) }, text)),
      numbers(ys, first).map((one) => html.td(one)),
      html.td({ class: tone }, size),
    );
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
