// Two commits or date ranges, series by series, with the geometric mean of each metric.

const COMPARE_LEAVES_OUT =
  "Values, changes and means are worked out as in `logscan compare`, over the series in view. This page " +
  "leaves out its intervals, verdicts and compiler counters. A change is grey while it is within three " +
  "times the series' noise, or the noise is unknown.";
const PAIRS_LEFT_OUT =
  "Some series on one side only differ from one on the other side just in their settings, such as the " +
  "batch size. `logscan compare` may pair those and this page does not, so its geometric means can differ.";

function compareScreen() {
  const chosen = scope.chosen().filter((series) => !series.counter);
  if (!chosen.length) return nothingInView();
  const choices = sideChoices(chosen);
  const ofEvent = scope.event?.commits.every(Boolean) && scope.event.commits.map(shortCommit);
  const usual = ofEvent || [choices[1]?.[0], choices[0]?.[0]];
  const texts = ["before", "after"].map((name, n) => view.get(name) ?? usual[n] ?? "");
  const sides = texts.map((text) => (text ? readSide(text) : { problem: "Name both sides." }));
  const problems = [...new Set(sides.flatMap((side) => side.problem ?? []))];
  return [
    html("h1", {}, "Compare", scope.event && ` the series of event ${scope.event.number}`),
    controls(sideInputs(texts, choices)),
    aside("A side is a commit, a job, a date, or dates such as 2025-03-01..2025-03-07."),
    problems.length ? problems.map((text) => notice(text)) : comparison(chosen, sides),
  ];
}

function comparison(chosen, sides) {
  const rows = chosen.map((series) => contrast(series, ...sides.map((side) => onSide(series, side))));
  const shared = rows
    .filter(({ before, after }) => before.runs && after.runs)
    .sort((a, b) => b.harm - a.harm || 0);
  const alone = (name, other) => {
    const own = rows.filter((row) => row[name].runs && !row[other].runs);
    const item = ({ series, [name]: side }) =>
      finding({ series, position: side.last, figure: reading(side.value ?? side.status, series) });
    return (
      own.length > 0 &&
      section([`Only ${name} `, dim(number(own.length))], longList(`only-${name}`, 3, own, item))
    );
  };
  const overlap = shared.some(({ series }) =>
    series.jobs.some((_, at) => sides.every((side) => side.holds(series, at))),
  );
  const command = joined(
    [
      "logscan compare",
      report.flags,
      sides.some((side) => side.reference.startsWith("-")) && "--",
      ...sides.map((side) => shellWord(side.reference)),
    ],
    " ",
  );
  return [
    overlap && notice("The two sides share runs, which hides part of any difference."),
    html(
      "p",
      {},
      shared.length
        ? `${countSeries(shared.length)} on both sides, worst first. The command at the end adds intervals and verdicts.`
        : "No series ran on both sides. Try a range of dates.",
    ),
    mayPairAcrossSettings(rows) && aside(withCode(PAIRS_LEFT_OUT)),
    [...Map.groupBy(shared, (row) => row.series.metric)].map(([metric, own]) => metricTable(metric, own)),
    alone("before", "after"),
    alone("after", "before"),
    html(
      "div",
      { class: "card caveat" },
      copyable("For intervals and verdicts", command),
      aside(withCode(COMPARE_LEAVES_OUT)),
    ),
  ];
}

function mayPairAcrossSettings(rows) {
  const alone = rows.filter(({ before, after }) => !before.runs !== !after.runs);
  const kin = Map.groupBy(alone, ({ series }) =>
    JSON.stringify([series.model, series.metric, series.params]),
  );
  return [...kin.values()].some(
    (own) => own.some((row) => row.before.runs) && own.some((row) => row.after.runs),
  );
}

function contrast(series, before, after) {
  const pct = percentChange(before.value, after.value);
  const failing = after.failed / after.runs - before.failed / before.runs;
  return {
    series,
    before,
    after,
    pct,
    tone: toneOf(series, pct),
    harm: failing ? failing * Infinity : harmOf(series, pct),
  };
}

/** One for each dimension, in the first series' unit. Muted series and values that are not positive stay out. */
function geometricMeans(rows) {
  const counted = rows.filter(
    ({ series, before, after }) => before.value > 0 && after.value > 0 && !series.muted,
  );
  return [...Map.groupBy(counted, (row) => row.series.dimension).values()].map((own) => {
    const [{ series }] = own;
    const logs = (side) =>
      own.map((row) => Math.log((row[side].value * row.series.unitSize) / series.unitSize));
    const [before, after] = ["before", "after"].map((side) =>
      Math.exp(logs(side).reduce((a, b) => a + b) / own.length),
    );
    return { series, n: own.length, before, after, pct: 100 * (after / before - 1) };
  });
}

function metricTable(metric, rows) {
  const figure = (content, kind = "") => html("td", { class: `number ${kind}` }, content);
  const row = ({ series, before, after, pct, tone }) =>
    html(
      "tr",
      {},
      html(
        "td",
        { class: "name" },
        html(
          "a",
          { href: seriesAddress(series, after.last), class: "item" },
          seriesName({ ...series, metric: series.muted ? "muted" : "" }),
        ),
      ),
      [before, after].map(({ value, status, failed }) =>
        figure([
          value !== null && reading(value, series),
          (value === null || failed > 0) && html("div", { class: failed > 0 && "bad" }, status),
        ]),
      ),
      figure(pct !== null && signed(pct), tone),
      figure(series.noise !== null && percent(series.noise), "spare dim"),
      figure(`${before.runs} → ${after.runs}`, "spare dim"),
    );
  const mean = ({ series, n, before, after, pct }) =>
    html(
      "tr",
      { class: "mean" },
      html("td", { class: "name" }, `Geometric mean of ${number(n)}`),
      [before, after].map((value) => figure(reading(value, series))),
      figure(signed(pct)),
      figure("", "spare"),
      figure("", "spare"),
    );
  const titles = ["Series", "Before", "After", "Change", "Noise", "Runs"];
  const header = (title, n) => html("th", { class: !n ? "name" : n > 3 ? "number spare" : "number" }, title);
  const [shown, more] = cut(`compare-${metric}`, 10, rows);
  const { direction } = rows[0].series;
  return section(
    [metric, " ", dim(direction && `${direction} is better`)],
    html(
      "table",
      { class: "comparison" },
      html("thead", {}, html("tr", {}, titles.map(header))),
      html(
        "tbody",
        {},
        geometricMeans(rows)
          .filter(({ n }) => n > 1)
          .map(mean),
        shown.map(row),
      ),
    ),
    more,
  );
}
