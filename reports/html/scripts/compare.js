// Two commits or ranges of dates, series by series, with the geometric mean of each metric.

import { seriesAddress } from "./address.js";
import { compareSides, geometricMeans } from "./comparison.js";
import { jobAt, ownValue, report } from "./data.js";
import { aside, copyable, dim, html, notice, section, table } from "./elements.js";
import { cut, finding, longList } from "./lists.js";
import { admits, scope } from "./scope.js";
import { readSides, sideChoices, sideTexts, toneBetween } from "./sides.js";
import { suggestSides } from "./toolbar.js";
import { countSeries, joined, number, percent, reading, seriesName, shellWord, signed } from "./wording.js";

const COMPARED = { Series: "name", Before: "", After: "", Change: "", Noise: "spare", Runs: "spare" };

export function compareScreen() {
  const chosen = scope.chosen(scope.matching);
  const choices = sideChoices(chosen);
  const texts = sideTexts(choices);
  const sides = readSides(texts);
  const problems = [...new Set(sides.flatMap((side) => side.problem ?? []))];
  suggestSides(texts, choices);
  return [
    html.h1("Compare", scope.event && ` the series of event ${scope.event.number}`),
    problems.length ? problems.map(notice) : comparison(new Set(chosen), sides),
  ];
}

/**
 * It compares what its command compares, so a filter applies only if --metric or --where can state it.
 * The other filters, the search, the event and the ticks choose which rows are `listed`.
 */
function comparison(listed, sides) {
  const stated = scope.ofRuns.filter(({ values }) => values.length === 1);
  const metrics = scope.conditions.find(({ name }) => name === "metric")?.values;
  const metric = metrics?.length === 1 ? metrics[0] : report.metric;
  const all = report.series.filter(
    (one) => !one.explanatory && !one.summary && (!metric || one.metric === metric),
  );
  const { pairs, onlyBefore, onlyAfter } = compareSides(all, sides, stated);
  const isListed = ({ variant }) => listed.has(variant.series) && admits(scope.ofRuns, variant.fields);
  const shown = pairs.filter(({ before, after }) => isListed(before) || isListed(after));
  shown.sort((a, b) => b.harm - a.harm);
  const [byMetric, tables] = [pairs, shown].map((some) => Map.groupBy(some, (pair) => pair.series.metric));
  const alone = (name, results) => {
    const own = results.filter(isListed);
    const item = ({ variant: { series }, runs, value, status }) =>
      finding({ series, position: runs.at(-1), figure: reading(value ?? status, series) });
    return own.length > 0 && section([name, " ", dim(number(own.length))], longList(name, 3, own, item));
  };
  const overlap = pairs.some(({ series, after }) => after.runs.some((at) => sides[0].holds(series, at)));
  const part = shown.length < pairs.length && ` ${number(shown.length)} are in view; the means are of all.`;
  const command = compareCommand(sides, metric, stated, pairs);
  return [
    overlap && notice("The two sides share runs, which hides part of any difference."),
    html.p(`${countSeries(pairs.length)} ran on both sides.`, pairs.length ? part : " Try a range of dates."),
    aside("The worst come first. A change is coloured where a lasting one was found between the sides."),
    html.div({ class: "card" }, copyable("The same, with intervals and verdicts", command)),
    report.partial && aside("This report holds only part of the store, so the command may compare more."),
    [...tables].map(([name, own]) => metricTable(name, own, geometricMeans(byMetric.get(name), stated))),
    alone("Only before", onlyBefore),
    alone("Only after", onlyAfter),
  ];
}

function compareCommand(sides, metric, conditions, pairs) {
  const where = {
    ...report.where,
    ...Object.fromEntries(conditions.map(({ name, values }) => [name, values[0]])),
  };
  // The command looks for a commit on every branch, and the report holds one.
  const branchesOf = ({ variant, runs }) => runs.map((at) => jobAt(variant.series, at).fields.branch);
  const [branch, ...others] = new Set(
    pairs.flatMap(({ before, after }) => [before, after].flatMap(branchesOf)),
  );
  if (branch && !others.length && sides.some((side) => side.isCommit)) where.branch ??= branch;
  const flags = Object.entries(where).map(([name, value]) => `--where=${name}=${value}`);
  if (metric) flags.unshift(`--metric=${metric}`);
  const named = sides.map((side) => side.reference);
  const words = named.some((text) => text.startsWith("-"))
    ? [...flags, "--", ...named]
    : [...named, ...flags];
  return ["logscan", "compare", ...words].map(shellWord).join(" ");
}

function metricTable(metric, pairs, means) {
  const kinds = Object.values(COMPARED);
  const row = (kind, ...cells) =>
    html.tr({ class: kind }, ...kinds.map((one, n) => html.td({ class: one }, cells[n])));
  const pairRow = ({ series, before, after, switched, pct }) => {
    const was = switched.map((name) => `${name}=${ownValue(before.variant.fields, name) ?? ""}`).join(" ");
    const label = joined(
      [after.variant.label, was && `was ${was}`, series.states.includes("muted") && "muted"],
      "; ",
    );
    const href = seriesAddress(series, after.runs.at(-1));
    const name = html.a({ href, class: "item" }, seriesName({ ...series, metric: "", label }));
    const side = ({ value, status, failed }) => [
      value !== null && reading(value, series),
      (value === null || failed > 0) && html.div({ class: failed > 0 && "bad" }, status),
    ];
    const change = html.span({ class: toneBetween(before, after) }, signed(pct));
    const runs = `${before.runs.length} → ${after.runs.length}`;
    return row(null, name, side(before), side(after), change, percent(series.noise), runs);
  };
  const meanRow = ({ series, n, before, after, pct }) =>
    n > 1 &&
    row(
      "mean",
      `Geometric mean of ${number(n)}`,
      reading(before, series),
      reading(after, series),
      signed(pct),
    );
  const [shown, more] = cut(`compare-${metric}`, 10, pairs);
  const { direction } = pairs[0].series;
  const headers = Object.entries(COMPARED).map(([title, kind]) => html.th({ class: kind }, title));
  const body = table("comparison", headers, [means.map(meanRow), shown.map(pairRow)]);
  return section([metric, " ", dim(direction && `${direction} is better`)], body, more);
}
