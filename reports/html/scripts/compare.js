// Two commits or ranges of dates, series by series, with the geometric mean of each metric.

import { seriesAddress } from "./address.js";
import { compareSides, geometricMeans } from "./comparison.js";
import { jobAt, ownValue, report } from "./data.js";
import { aside, copyable, dim, html, notice, section, table } from "./elements.js";
import { cut, finding, longList } from "./lists.js";
import { runsOf, scope } from "./scope.js";
import { harmOf, readSide, sideChoices, sideTexts, toneBetween } from "./sides.js";
import { suggestSides } from "./toolbar.js";
import { countSeries, joined, number, percent, reading, seriesName, shellWord, signed } from "./wording.js";

const COMPARE_TITLES = {
  Series: "name",
  Before: "number",
  After: "number",
  Change: "number",
  Noise: "number spare",
  Runs: "number spare",
};

export function compareScreen() {
  const chosen = scope.chosen(scope.matching);
  const choices = sideChoices(chosen);
  const texts = sideTexts(choices);
  const sides = texts.map(readSide);
  const problems = [...new Set(sides.flatMap((side) => side.problem ?? []))];
  suggestSides(texts, choices);
  return [
    html.h1("Compare", scope.event && ` the series of event ${scope.event.number}`),
    problems.length ? problems.map((text) => notice(text)) : comparison(new Set(chosen), sides),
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
    (one) => !one.counter && !one.summary && (!metric || one.metric === metric),
  );
  const { pairs, onlyBefore, onlyAfter } = compareSides(all, sides, stated);
  const isListed = ({ variant }) =>
    listed.has(variant.series) && runsOf(variant, scope.ofRuns, () => true, 1).length > 0;
  const isShown = (pair) => isListed(pair.before) || isListed(pair.after);
  const shown = pairs.filter(isShown);
  const harm = ({ series, before, after, pct }) =>
    (after.failed / after.runs.length - before.failed / before.runs.length) * 1e300 || harmOf(series, pct);
  const byMetric = Map.groupBy(pairs, (pair) => pair.series.metric);
  const tables = [
    ...Map.groupBy(
      shown.sort((a, b) => harm(b) - harm(a)),
      (pair) => pair.series.metric,
    ),
  ];
  const alone = (name, results) => {
    const own = results.filter(isListed);
    const item = ({ variant: { series }, runs, value, status }) =>
      finding({ series, position: runs.at(-1), figure: reading(value ?? status, series) });
    return (
      own.length > 0 &&
      section([`Only ${name} `, dim(number(own.length))], longList(`only-${name}`, 3, own, item))
    );
  };
  const overlap = pairs.some(({ series, after }) => after.runs.some((at) => sides[0].holds(series, at)));
  const part =
    shown.length < pairs.length &&
    ` ${number(shown.length)} of them meet the view and are listed. The means are of all.`;
  return [
    overlap && notice("The two sides share runs, which hides part of any difference."),
    html.p(
      pairs.length
        ? [`${countSeries(pairs.length)} on both sides, worst first.`, part]
        : "No series ran on both sides. Try a range of dates.",
    ),
    aside(
      "A change is coloured where a lasting one was found between the sides. For verdicts, run the command.",
    ),
    html.div(
      { class: "card" },
      copyable("The same, with intervals and verdicts", compareCommand(sides, metric, stated, pairs)),
    ),
    report.partial && aside("This report holds only part of the store, so the command may compare more."),
    tables.map(([name, own]) => metricTable(name, own, geometricMeans(byMetric.get(name), stated))),
    alone("before", onlyBefore),
    alone("after", onlyAfter),
  ];
}

function compareCommand(sides, metric, conditions, pairs) {
  const where = new Map([
    ...Object.entries(report.where),
    ...conditions.map(({ name, values }) => [name, values[0]]),
  ]);
  // The command looks for a commit on every branch, and the report holds one.
  const jobs = sides.some((side) => side.isCommit)
    ? pairs.flatMap(({ before, after }) => [before, after])
    : [];
  const branches = new Set(
    jobs.flatMap(({ variant, runs }) => runs.map((at) => jobAt(variant.series, at).fields.branch)),
  );
  if (branches.size === 1 && !branches.has(undefined) && !where.has("branch"))
    where.set("branch", [...branches][0]);
  const flags = [
    ...(metric ? [`--metric=${metric}`] : []),
    ...[...where].map((pair) => `--where=${pair.join("=")}`),
  ];
  const references = sides.map((side) => side.reference);
  const words = references.some((text) => text.startsWith("-"))
    ? [...flags, "--", ...references]
    : [...references, ...flags];
  return ["logscan", "compare", ...words].map(shellWord).join(" ");
}

function metricTable(metric, pairs, means) {
  const figure = (content, kind = "") => html.td({ class: `number ${kind}` }, content);
  const row = ({ series, before, after, switched, pct }) => {
    const was = switched.map((name) => `${name}=${ownValue(before.variant.fields, name) ?? ""}`).join(" ");
    const label = joined(
      [after.variant.label, was && `was ${was}`, series.states.includes("muted") && "muted"],
      "; ",
    );
    const name = html.a(
      { href: seriesAddress(series, after.runs.at(-1)), class: "item" },
      seriesName({ ...series, metric: "", label }),
    );
    const side = ({ value, status, failed }) =>
      figure([
        value !== null && reading(value, series),
        (value === null || failed > 0) && html.div({ class: failed > 0 && "bad" }, status),
      ]);
    const tone =
      before.variant.series === series ? toneBetween(series, before.runs[0], after.runs.at(-1), pct) : "";
    const spare = [
      series.noise !== null && percent(series.noise),
      `${before.runs.length} → ${after.runs.length}`,
    ];
    const cells = [
      side(before),
      side(after),
      figure(pct !== null && signed(pct), tone),
      spare.map((text) => figure(text, "spare dim")),
    ];
    return html.tr(html.td({ class: "name" }, name), cells);
  };
  const mean = ({ series, n, before, after, pct }) => {
    const figures = [reading(before, series), reading(after, series), signed(pct)].map((text) =>
      figure(text),
    );
    return html.tr(
      { class: "mean" },
      html.td({ class: "name" }, `Geometric mean of ${number(n)}`),
      figures,
      html.td({ class: "spare", colspan: 2 }),
    );
  };
  const [shown, more] = cut(`compare-${metric}`, 10, pairs);
  const { direction } = pairs[0].series;
  const headers = Object.entries(COMPARE_TITLES).map(([title, kind]) => html.th({ class: kind }, title));
  const rows = [means.filter(({ n }) => n > 1).map(mean), shown.map(row)];
  return section(
    [metric, " ", dim(direction && `${direction} is better`)],
    table("comparison", headers, rows),
    more,
  );
}
