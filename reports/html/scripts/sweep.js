// A metric against a label, such as throughput against concurrency, or against another metric, before and after.

import { view } from "./address.js";
import { asOptions, choice, chosenOption, controls } from "./controls.js";
import { changeIn, ownValue, report } from "./data.js";
import { aside, dim, html, notice } from "./elements.js";
import { cut, nothingInView } from "./lists.js";
import { percentChange } from "./numbers.js";
import { legend, lineKey } from "./plot.js";
import { runsOf, scope } from "./scope.js";
import { onSide, readSide, sideChoices, sideTexts, toneBetween } from "./sides.js";
import { isNumeric, SIDE_STYLES, sweepFigure } from "./sweep_chart.js";
import { suggestSides } from "./toolbar.js";
import { count, fieldsInWords } from "./wording.js";

const FIRST_SWEEPS = 6;

/** The `values` of two runs of one variant, and their `tone`. */
function twoRuns({ series }, first, last) {
  const values = [first === last ? null : (series.values[first] ?? null), series.values[last] ?? null];
  return { values, tone: toneBetween(series, first, last, percentChange(values[0], values[1])) };
}

/** The two levels of a variant that is in the event. For another, its runs on each side, if it has both. */
function aroundEvent(/** @type {ChangeEvent} */ event, /** @type {Variant} */ variant) {
  const { series, start } = variant;
  const runs = runsOf(variant, scope.ofRuns, () => true);
  const change = changeIn(event, series);
  // The levels around a switch of settings are those of two variants.
  if (
    change &&
    !change.ofStatuses &&
    change.kind !== "switch" &&
    change.at > start &&
    runs.includes(change.at)
  ) {
    return { values: [change.before, change.after], tone: change.kind };
  }
  const next = runs.findIndex((at) =>
    change ? at >= change.at : series.timed ? series.at[at] >= event.lead.time : at >= event.lead.at,
  );
  return next > 0 ? twoRuns(variant, runs[next - 1], runs[next]) : null;
}

/** What before and after mean in this view. `of` gives a variant's two `values`, or null. */
function sweepSides(choices) {
  if (view.has("before") || view.has("after")) {
    const names = sideTexts(choices);
    const sides = names.map(readSide);
    const of = (variant) => {
      const [before, after] = sides.map((side) => onSide(variant, side, scope.ofRuns));
      const values = [before?.value ?? null, after?.value ?? null];
      return {
        values,
        tone: toneBetween(
          variant.series,
          before?.runs[0],
          after?.runs.at(-1),
          percentChange(values[0], values[1]),
        ),
      };
    };
    return { problem: sides.find((side) => side.problem)?.problem, names, of };
  }
  if (scope.event) {
    const names = ["before", "after"].map((side) => `${side} event ${scope.event.number}`);
    return { names, of: (variant) => aroundEvent(scope.event, variant) };
  }
  const ends = (variant, runs = runsOf(variant, scope.ofRuns, (at) => scope.holds(variant.series.at[at]))) =>
    twoRuns(variant, runs[0], runs.at(-1));
  return { names: ["first run in view", "last run in view"], of: (variant) => ends(variant) };
}

/** Each variant that has a number on either side, those of the chosen series first. */
function sweepSteps(chosen, sides) {
  const wanted = new Set(chosen);
  const all = [...new Set([...chosen, ...scope.matching])].filter((series) => !series.summary);
  const step = (variant) => {
    const { series, fields } = variant;
    const found = fieldsInWords(fields) && sides.of(variant);
    return found?.values?.some((value) => value !== null)
      ? { ...found, variant, series, fields, chosen: wanted.has(series) }
      : [];
  };
  return all.flatMap((series) => series.variants).flatMap(step);
}

/** The fields that vary with `name` and have one value for each of its values, as a number of prompts may. */
function fieldsTiedTo(name, steps) {
  const distinct = (...names) =>
    new Set(steps.map(({ fields }) => names.map((one) => fields[one]).join("\0"))).size;
  const others = new Set(steps.flatMap(({ fields }) => Object.keys(fields)));
  return [...others].filter(
    (other) => other !== name && distinct(other) > 1 && distinct(name, other) === distinct(name),
  );
}

/** Steps that differ only in the field `name`, and those `tied` to it, make one sweep. It needs a chosen series. */
function sweepsAlong(name, steps) {
  const stating = steps.filter(({ fields }) => ownValue(fields, name));
  const families = Map.groupBy(stating, ({ series }) =>
    [series.model, series.metric, series.dimension].join("\0"),
  );
  return [...families.values()].flatMap((family) => {
    const tied = fieldsTiedTo(name, family);
    const fixed = ({ fields }) =>
      Object.entries(fields).filter(([other]) => other !== name && !tied.includes(other));
    const sweeps = [...Map.groupBy(family, (step) => fieldsInWords(Object.fromEntries(fixed(step))))];
    return sweeps
      .filter(([, own]) => own.length > 1 && own[0].chosen)
      .map(([label, own]) => ({ name, label, tied, steps: own }));
  });
}

/** For each field that gives sweeps, those sweeps: numeric fields first, then the one that most steps have. */
function sweepsByField(steps) {
  const names = new Set(steps.flatMap(({ fields }) => Object.keys(fields)));
  const found = [...names].map((name) => {
    const sweeps = sweepsAlong(name, steps);
    const own = sweeps.flatMap((sweep) => sweep.steps);
    return { name, sweeps, size: own.length, numeric: Number(isNumeric(name, own)) };
  });
  found.sort((a, b) => b.numeric - a.numeric || b.size - a.size);
  return new Map(found.filter(({ size }) => size).map(({ name, sweeps }) => [name, sweeps]));
}

/** Gives each step, as `across`, the same benchmark's series and values for another metric. */
function againstMetric(sweeps, metric, sides) {
  const caseOf = ({ series, fields }) => `${series.model}\0${fieldsInWords(fields)}`;
  const variants = report.series
    .filter((series) => series.metric === metric)
    .flatMap((series) => series.variants);
  const byCase = new Map(variants.map((variant) => [caseOf(variant), variant]));
  const withOther = (step, other = byCase.get(caseOf(step))) => {
    const values = other && other !== step.variant && sides.of(other)?.values;
    return values?.some((value, side) => value !== null && step.values[side] !== null)
      ? { ...step, across: { series: other.series, values } }
      : [];
  };
  return sweeps
    .map((sweep) => ({ ...sweep, steps: sweep.steps.flatMap((step) => withOther(step)) }))
    .filter((sweep) => sweep.steps.length > 1);
}

export function sweepScreen() {
  const chosen = scope.chosen(scope.matching);
  const choices = sideChoices(chosen);
  const sides = sweepSides(choices);
  suggestSides(sides.names, choices);
  const title = html.h1("Sweep", scope.event && ` of event ${scope.event.number}`);
  if (sides.problem || !chosen.length)
    return [title, sides.problem ? notice(sides.problem) : nothingInView()];
  const byField = sweepsByField(sweepSteps(chosen, sides));
  const fields = asOptions(byField.keys());
  const name = chosenOption("by", fields);
  if (!name)
    return [
      title,
      aside("A sweep plots series that differ in one label, such as concurrency. No series in view do."),
    ];
  const models = new Set(byField.get(name).map(({ steps }) => steps[0].series.model));
  const metrics = report.series
    .filter((one) => models.has(one.model) && one.band && !one.counter)
    .map((one) => one.metric);
  const axes = { "": name, ...asOptions(metrics) };
  const metric = chosenOption("x", axes);
  const sweeps = metric ? againstMetric(byField.get(name), metric, sides) : byField.get(name);
  const [shown, more] = cut("sweeps", FIRST_SWEEPS, sweeps);
  return [
    title,
    controls(choice("Steps of", "by", fields), choice("X axis", "x", axes)),
    legend([
      ...SIDE_STYLES.map((style, side) => [lineKey(style), sides.names[side]]),
      dim(count(sweeps.length, "sweep")),
    ]),
    html.div({ class: "panels" }, shown.map(sweepFigure)),
    more,
  ];
}
