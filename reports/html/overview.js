// What the report opens on: events, newest runs that look wrong, the flakiest series, and gaps in the data.

const EVENT_TONES = { regression: "bad", change: "warn", improvement: "good", switch: "dim" };

function overviewScreen() {
  const table = section("All series", seriesTable(20));
  const findings = [regressions(), newestRuns(), flakiest(), gaps(), otherEvents()];
  if (!scope.series.length) return nothingInView();
  return [html("h1", {}, "Overview"), timeline(), view.has("q") ? [table, findings] : [findings, table]];
}

function emptyScreen() {
  const jobs = report.gaps.some((gap) => gap.jobs.length);
  const advice = jobs
    ? "The store has jobs, but no result could be read from them. `logscan parse FILE` shows what a file gives, and a pattern in logscan.toml reads other formats."
    : "The store is empty, or none of its results names a benchmark. Fill it with `logscan import` or `logscan fetch`, or try `logscan demo`.";
  return [html("h1", {}, "No results yet"), html("p", {}, withCode(advice)), jobs && gaps()];
}

const inScope = (findings) =>
  findings
    .map((one) => ({ ...one, series: report.series[one.series] }))
    .filter(({ series }) => scope.included.has(series));

/** Too little data is never good news. */
function howManyJudged() {
  const judged = scope.series.filter((series) => series.verdict !== "insufficient").length;
  const unjudged = scope.series.length - judged;
  return `${number(judged)} of ${countSeries(scope.series.length)} could be judged${unjudged ? `; ${number(unjudged)} had too few runs` : ""}.`;
}

function nothingFound(text) {
  const judged = scope.series.some((series) => series.verdict !== "insufficient");
  return aside(judged ? text : "Too few runs to tell.", " ", howManyJudged());
}

function eventTime({ lead }) {
  return lead.series.timed && `${lead.shape === "drift" ? "drifting from " : ""}${minute(lead.time)} UTC`;
}

function eventCard([event, changes]) {
  const href = eventAddress(event);
  const part = changes.length < event.changes.length && `${number(changes.length)} of its changes in view`;
  return card(
    event.undone ? "dim" : EVENT_TONES[event.kind],
    [
      html("a", { href, class: "item event" }, `Event ${event.number}: ${event.title}`),
      dim(joined([eventTime(event), part])),
    ],
    html(
      "ul",
      {},
      changes.slice(0, 3).map((change) => changeFinding(change)),
    ),
    changes.length > 1 && html("a", { href, class: "more" }, `See all ${number(changes.length)} together`),
    factList(event.facts),
  );
}

function regressions() {
  const events = scope.events().filter(([event]) => event.urgent);
  const undone = events.filter(([event]) => event.undone).length;
  const none = `No lasting regression ${scope.narrowed ? "in view" : "to act on"}.`;
  return section(
    "Regressions",
    events.length > 0 &&
      aside(
        `${count(events.length, "event")}, worst first`,
        undone > 0 && `; ${number(undone)} since undone`,
        ".",
      ),
    events.length ? longList("events", 3, events, eventCard) : nothingFound(none),
    report.leftOut && aside(`Not listed, in the whole report: ${report.leftOut}.`),
  );
}

function otherEvents() {
  const events = scope.events().filter(([event]) => !event.urgent);
  const row = ([event]) =>
    html(
      "li",
      { class: "marked" },
      dim(eventTime(event)),
      html("a", { href: eventAddress(event), class: "item" }, event.title),
    );
  return (
    events.length > 0 &&
    section(
      "Improvements and other changes",
      aside(`${count(events.length, "event")}, largest first.`),
      longList("others", 3, events, row),
    )
  );
}

/** Grouped by the day of that run, since a series that has stopped keeps its last one for ever. */
function newestRuns() {
  const found = inScope(report.newest).filter(({ series }) => lastInView(series) === series.length - 1);
  const byDay = [...Map.groupBy(found, ({ series }) => (series.timed ? day(series.at.at(-1)) : ""))];
  const group = ([date, own]) =>
    card(
      "warn",
      [countSeries(own.length), dim(date && `last run on ${date}`)],
      longList(`newest-${date}`, 3, own, (one) =>
        finding({ ...one, position: one.series.length - 1, tone: "bad" }),
      ),
    );
  const about = `${countSeries(found.length)}, the latest day first. One run is not yet a lasting change.`;
  byDay.sort(([a], [b]) => byName(b, a));
  return (
    found.length > 0 &&
    section("The newest run looks wrong", aside(about), longList("newest", 2, byDay, group))
  );
}

function flakiest() {
  const found = inScope(report.flaky);
  const list = html("ul", {}, card("warn", null, longList("flaky", 5, found, finding)));
  const about = aside(
    `${number(found.length)} flaky over their whole history, worst first. ${howManyJudged()}`,
  );
  return section("Flakiest series", found.length ? [about, list] : nothingFound("No series is flaky."));
}

function emptyJobs({ title, jobs }, n) {
  const inView = jobs.filter(([, time]) => scope.holds(Date.parse(time)));
  const times = inView.flatMap(([, time]) => (time ? Date.parse(time) : []));
  const row = ([id, time, about]) =>
    html("li", { class: "marked" }, cell(id), dim(joined([time && minute(time), about])));
  const heading = [
    `${count(inView.length, "job")} with no results`,
    dim(joined([title, times.length && days(extent(times))])),
  ];
  return inView.length ? () => card("dim", heading, longList(`jobs-${n}`, 3, inView, row)) : [];
}

function seriesGap({ title, span: [first, last], series: positions }, n) {
  const inView = inScope(positions.map((series) => ({ series })));
  if (!inView.length || !scope.holds(first * DAY, (last + 1) * DAY - 1)) return [];
  const latest = ({ series }) =>
    finding({ series, figure: reading(resultAt(series, lastInView(series)), series), note: "latest" });
  return () => card("dim", `${countSeries(inView.length)} ${title}`, longList(`gap-${n}`, 2, inView, latest));
}

function gaps() {
  const kinds = [
    ["empty", "group of jobs with no results", "groups of jobs with no results", emptyJobs],
    ["stopped", "day on which series stopped", "days on which series stopped", seriesGap],
    ["silent", "long silence", "long silences", seriesGap],
  ].flatMap(([kind, one, many, prepare]) => {
    const cards = report.gaps.flatMap((gap, n) => (gap.kind === kind ? prepare(gap, n) : []));
    const about = cards.length > 1 && aside(`${count(cards.length, one, many)}, largest first.`);
    return cards.length ? [[about, longList(kind, 1, cards, (draw) => draw())]] : [];
  });
  return section(
    "Gaps in the data",
    kinds.length ? kinds : aside("No job without results, stopped series or long silence found."),
  );
}
