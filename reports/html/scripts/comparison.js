// The pairs and means of `logscan compare`, for sides that the reader chooses. A property test holds the
// two equal; the Python is in analysis/gates/pairing.py and compare_suites.py.

import { jobAt, report } from "./data.js";
import { percentChange } from "./numbers.js";
import { admits } from "./scope.js";
import { harmOf, onSide } from "./sides.js";

const mayOmit = (variant, name) => variant.mayOmit.includes(name) || report.mayOmit.includes(name);

/** The names in which two variants are known to differ. */
function conflicts(/** @type {Variant[]} */ ...both) {
  const facts = both.map(({ fields, series }) => ({ ...fields, unit: series.dimension ?? undefined }));
  const isKnown = (name) => both.every((one, n) => facts[n][name] !== undefined || !mayOmit(one, name));
  const names = Object.keys({ ...facts[0], ...facts[1] });
  return names.filter((name) => facts[0][name] !== facts[1][name] && isKnown(name));
}

const benchmarkOf = ({ variant: { series } }) => `${series.model}\0${series.metric}`;
const pairOf = (before, after) => ({ before, after, switched: conflicts(before.variant, after.variant) });

/** Pairs each result with the old one that differs in the fewest settings. On a tie it gets neither. */
function mostAlike(olds, news) {
  const kin = Map.groupBy(olds, benchmarkOf);
  const candidates = news
    .flatMap((after) => (kin.get(benchmarkOf(after)) ?? []).map((before) => pairOf(before, after)))
    .filter(({ switched }) => switched.every((name) => report.pairedAcross.includes(name)))
    .sort((a, b) => a.switched.length - b.switched.length);
  const [pairs, settled] = [[], new Set()];
  for (const round of Map.groupBy(candidates, (pair) => pair.switched.length).values()) {
    const taken = new Set(pairs.map((pair) => pair.before));
    const open = round.filter(({ before, after }) => !settled.has(after) && !taken.has(before));
    for (const [after, options] of Map.groupBy(open, (pair) => pair.after)) {
      settled.add(after);
      if (options.length === 1) pairs.push(options[0]);
    }
  }
  return pairs;
}

/** A variant was replaced only if it ran up to the end, beside those that stay. */
function withoutFalseSwitches(pairs, news) {
  const lastJob = ({ variant, runs }) => jobAt(variant.series, runs.at(-1)).job_id;
  const models = (results) => new Set(results.map(({ variant }) => variant.series.model)).size;
  const lastJobs = new Map(
    pairs.filter((pair) => !pair.switched.length).map(({ before }) => [benchmarkOf(before), lastJob(before)]),
  );
  const isNewKindOfJob = models(pairs.map((pair) => pair.after)) < models(news) / 2;
  const ranToTheEnd = (before) => [undefined, lastJob(before)].includes(lastJobs.get(benchmarkOf(before)));
  return pairs.filter(({ before, switched }) => !switched.length || (!isNewKindOfJob && ranToTheEnd(before)));
}

/** The `pairs`, and the results that are `onlyBefore` or `onlyAfter`. */
export function compareSides(/** @type {Series[]} */ all, sides, conditions) {
  const variants = all.flatMap((series) => series.variants).sort((a, b) => a.rank - b.rank);
  const both = variants.map((variant) => sides.map((side) => onSide(variant, side, conditions)));
  const same = both.flatMap(([before, after]) => (before && after ? { before, after, switched: [] } : []));
  const [olds, news] = [0, 1].map((side) => both.flatMap((own) => (own[1 - side] ? [] : (own[side] ?? []))));
  const afters = both.flatMap(([, after]) => after ?? []);
  const pairs = withoutFalseSwitches([...same, ...mostAlike(olds, news)], afters);
  const paired = new Set(pairs.flatMap(({ before, after }) => [before, after]));
  const [onlyBefore, onlyAfter] = [olds, news].map((side) => side.filter((one) => !paired.has(one)));
  const measured = ({ before, after, switched }) => {
    const [was, series] = [before.variant.series, after.variant.series];
    const scale = was.dimension === series.dimension ? was.unitSize / series.unitSize : 1;
    const old = scale === 1 ? before : { ...before, value: before.value && before.value * scale };
    const pct = percentChange(old.value, after.value);
    const moreFailing = after.failed / after.runs.length - before.failed / before.runs.length;
    return { series, before: old, after, switched, pct, harm: moreFailing * 1e300 || harmOf(series, pct) };
  };
  return { pairs: pairs.map(measured), onlyBefore, onlyAfter };
}

/** Of one metric's pairs, a mean for each dimension, in the unit of its `series`. */
export function geometricMeans(pairs, conditions) {
  const isAccurate = ({ variant, runs }) => {
    if (!variant.inaccurate.length) return true;
    const failed = variant.inaccurate.flatMap(([test, jobs]) => (admits(conditions, test) ? jobs : []));
    return runs.some((at) => !failed.includes(jobAt(variant.series, at).job_id));
  };
  const allSwitched = pairs.every((pair) => pair.switched.length);
  const counts = ({ series, before, after, switched }) =>
    [before, after].every((side) => side.value > 0 && isAccurate(side)) &&
    !series.states.includes("muted") &&
    (allSwitched || !switched.length);
  return [...Map.groupBy(pairs.filter(counts), (pair) => pair.series.dimension).values()].map((own) => {
    const [{ series }] = own;
    const logOf = (pair, side) => Math.log((pair[side].value * pair.series.unitSize) / series.unitSize);
    const meanOf = (side) => Math.exp(own.reduce((sum, pair) => sum + logOf(pair, side), 0) / own.length);
    const [before, after] = ["before", "after"].map(meanOf);
    return { series, n: own.length, before, after, pct: percentChange(before, after) };
  });
}
