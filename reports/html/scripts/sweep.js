// A metric against a label, such as throughput against concurrency, or against another metric, before and after.

import { view } from "./address.js";
import { asOptions, choice, chosenOption, controls } from "./controls.js";
import { changeIn, ownValue, report } from "./data.js";
import { aside, dim, html, notice } from "./elements.js";
import { cut, nothingInView } from "./lists.js";
import { legend, lineKey } from "./plot.js";
import { runsOf, scope } from "./scope.js";
import { onSide, readSides, resultOf, sideChoices, sideTexts, toneBetween } from "./sides.js";
import { isNumeric, SIDE_STYLES, sweepFigure } from "./sweep_chart.js";
import { suggestSides } from "./toolbar.js";
import { count, fieldsInWords } from "./wording.js";

const FIRST_SWEEPS = 6;
const AROUND_AN_EVENT = "Series of the event show their levels, and the others one run on each side.";

/** The `values` of a variant's two results, and their `tone`. */
const stepOf = (before, after) => ({
  values: [before?.value ?? null, after?.value ?? null],
  tone: toneBetween(before, after),
});

/** The two levels of a variant that is in the event. For another, its runs on each side, if it has both. */
function aroundEvent(/** @type {ChangeEvent} */ event, /** @type {Variant} */ variant) {
  const { series, start } = variant;
  const [runs, change] = [runsOf(variant, scope.ofRuns), changeIn(event, series)];
  // The levels around a switch of settings are those of two variants.
  const hasLevels = change && !change.ofStatuses && change.kind !== "switch" && change.at > start;
  if (hasLevels && runs.includes(change.at))
    return { values: [change.before, change.after], tone: change.kind };
  const isAfter = (at) => (series.timed ? series.at[at] >= event.lead.time : at >= event.lead.at);
  const next = runs.findIndex((at) => (change ? at >= change.at : isAfter(at)));
  return next > 0 ? stepOf(resultOf(variant, [runs[next - 1]]), resultOf(variant, [runs[next]])) : stepOf();
}

/** What before and after mean in this view. `of` gives a variant's step. */
function sweepSides(choices) {
  if (view.has("before") || view.has("after")) {
    const names = sideTexts(choices);
    const [old, now] = readSides(names);
    const of = (variant) => stepOf(onSide(variant, old, scope.ofRuns), onSide(variant, now, scope.ofRuns));
    return { problem: old.problem ?? now.problem, names, of };
  }
  if (scope.event) {
    const names = ["before", "after"].map((side) => `${side} event ${scope.event.number}`);
    return { names, of: (variant) => aroundEvent(scope.event, variant), note: AROUND_AN_EVENT };
  }
  const of = (variant, runs = runsOf(variant, scope.ofRuns, scope.holdsRun)) =>
    stepOf(resultOf(variant, runs.length > 1 ? [runs[0]] : []), resultOf(variant, runs.slice(-1)));
  return { names: ["first run in view", "last run in view"], of };
}

/** Each variant that has a number on either side, those of the chosen series first. */
function sweepSteps(chosen, sides) {
  const wanted = new Set(chosen);
  return [...new Set([...chosen, ...scope.matching])]
    .flatMap((series) => (series.summary ? [] : series.variants))
    .filter(({ fields }) => Object.keys(fields).length)
    .map((variant) => ({ ...variant, ...sides.of(variant), chosen: wanted.has(variant.series) }))
    .filter(({ values }) => values.some((value) => value !== null));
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
  const families = Map.groupBy(stating, ({ series: one }) => `${one.model}\0${one.metric}\0${one.dimension}`);
  return [...families.values()].flatMap((family) => {
    const tied = fieldsTiedTo(name, family);
    const varying = Object.fromEntries([name, ...tied].map((one) => [one, ""]));
    return [...Map.groupBy(family, ({ fields }) => fieldsInWords({ ...fields, ...varying }))]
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
  const variants = report.series.flatMap((series) => (series.metric === metric ? series.variants : []));
  const byCase = new Map(variants.map((variant) => [caseOf(variant), variant]));
  const withOther = (step) => {
    const other = step.series.metric !== metric && byCase.get(caseOf(step));
    const { values } = other ? sides.of(other) : stepOf();
    const hasBoth = values.some((value, side) => value !== null && step.values[side] !== null);
    return hasBoth ? { ...step, across: { series: other.series, values } } : [];
  };
  const paired = sweeps.map((sweep) => ({ ...sweep, steps: sweep.steps.flatMap(withOther) }));
  return paired.filter((sweep) => sweep.steps.length > 1);
}

export function sweepScreen() {
  const chosen = scope.chosen(scope.matching);
  const choices = sideChoices(chosen);
  const sides = sweepSides(choices);
  suggestSides(sides.names, choices);
  const title = html.h1("Sweep", scope.event && ` of event ${scope.event.number}`);
  if (sides.problem) return [title, notice(sides.problem)];
  if (!chosen.length) return [title, nothingInView()];
  const byField = sweepsByField(sweepSteps(chosen, sides));
  const fields = asOptions(byField.keys());
  const name = chosenOption("by", fields);
  if (!name) return [title, aside("No series in view differ in just one label, such as concurrency.")];
  const models = new Set(byField.get(name).map(({ steps }) => steps[0].series.model));
  const kin = report.series.filter(
    (one) => models.has(one.model) && one.band && !one.explanatory && !one.summary,
  );
  const axes = { "": name, ...asOptions(kin.map((one) => one.metric)) };
  const metric = chosenOption("x", axes);
  const sweeps = metric ? againstMetric(byField.get(name), metric, sides) : byField.get(name);
  const [shown, more] = cut("sweeps", FIRST_SWEEPS, sweeps, 4 * FIRST_SWEEPS);
  const keys = SIDE_STYLES.map((style, side) => [lineKey(style), sides.names[side]]);
  return [
    title,
    controls(choice("Steps of", "by", fields), choice("X axis", "x", axes)),
    legend([...keys, dim(count(sweeps.length, "sweep"), ". ", sides.note)]),
    html.div({ class: "panels" }, shown.map(sweepFigure)),
    more,
  ];
}
