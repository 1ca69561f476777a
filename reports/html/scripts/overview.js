// What the report opens on: the summaries, regressions that stand, and series that fail, stopped or are new.

import { eventAddress, seriesAddress, view } from "./address.js";
import { report, resultAt } from "./data.js";
import { aside, cell, dim, factList, html, section } from "./elements.js";
import { linesChart } from "./lines.js";
import {
  card,
  changeFinding,
  cut,
  finding,
  lastInView,
  longList,
  nothingInView,
  worstFirst,
} from "./lists.js";
import { DAY, extent } from "./numbers.js";
import { scope } from "./scope.js";
import { seriesTable } from "./table.js";
import { timeline } from "./timeline.js";
import { day, minute } from "./times.js";
import {
  byName,
  count,
  countSeries,
  eventTime,
  joined,
  number,
  reading,
  seriesName,
  withCode,
} from "./wording.js";

const FIRST_SUMMARIES = 4;

export function overviewScreen() {
  if (!scope.matching.length) return nothingInView();
  const events = Map.groupBy(scope.events(), ({ changes }) => changes.some((change) => change.urgent));
  const all = section("All series", seriesTable(20));
  const findings = [
    summaries(),
    regressions(events.get(true) ?? []),
    newestRuns(),
    gaps(),
    newSeries(),
    flakiest(),
    otherEvents(events.get(false) ?? []),
  ];
  return [html("h1", {}, "Overview"), view.has("q") ? [all, findings] : [findings, all]];
}

export function emptyScreen() {
  const jobs = report.gaps.some((gap) => gap.jobs.length);
  const advice = jobs
    ? "The store has jobs, but no result could be read from them. `logscan parse FILE` shows what a file gives, and a pattern in logscan.toml reads other formats."
    : "The store is empty, or none of its results names a benchmark. Fill it with `logscan import` or `logscan fetch`, or try `logscan demo`.";
  return [html("h1", {}, "No results yet"), html("p", {}, withCode(advice)), jobs && gaps()];
}

/** Those that still report come first, and then the longest. */
function summaries() {
  const stopped = (series) => Number(series.states.includes("stopped"));
  const found = scope.series
    .filter((series) => series.summary && series.band?.length)
    .sort((a, b) => stopped(a) - stopped(b) || b.length - a.length);
  const figure = (series) => {
    const shifts = worstFirst(series.changes).map((change) => ({ change, text: change.size }));
    const name = html("a", { href: seriesAddress(series) }, seriesName(series));
    const latest = html(
      "span",
      { class: "newest" },
      reading(resultAt(series, lastInView(series)), series, 4),
      stopped(series) > 0 && dim(" stopped"),
    );
    const chart = linesChart([{ series, colour: "colour-0" }], {
      x: scope.axis([series]),
      height: 130,
      shifts,
    });
    return html("figure", { class: "card" }, html("h3", {}, name, latest), chart);
  };
  const [shown, more] = cut("summaries", FIRST_SUMMARIES, found, 3 * FIRST_SUMMARIES);
  return found.length > 0 && section("Summaries", html("div", { class: "panels" }, shown.map(figure)), more);
}

const inScope = (findings) =>
  findings
    .map((one) => ({ ...one, series: report.series[one.series] }))
    .filter(({ series }) => scope.included.has(series));

/** Too little data is never good news. */
function howManyJudged() {
  const unjudged = scope.series.filter((series) => series.verdict === "insufficient").length;
  const judged = `${number(scope.series.length - unjudged)} of ${countSeries(scope.series.length)} could be judged`;
  return `${judged}${unjudged ? `; ${number(unjudged)} had too few runs` : ""}.`;
}

function nothingFound(text) {
  const judged = scope.series.some((series) => series.verdict !== "insufficient");
  return aside(judged ? text : "Too few runs to tell.", " ", howManyJudged());
}

function eventCard({ event, changes }) {
  const href = eventAddress(event);
  const part = changes.length < event.changes.length && `${number(changes.length)} of its changes in view`;
  const title = html("a", { href, class: "item event" }, `Event ${event.number}: ${event.title}`);
  return card(
    changes.some(({ kind, urgent }) => urgent && kind === "regression") ? "bad" : "warn",
    [event.new && html("span", { class: "chip" }, "new"), title, dim(joined([eventTime(event), part]))],
    factList(event.reruns),
    html(
      "ul",
      {},
      changes.slice(0, 3).map((change) => changeFinding(change)),
    ),
    changes.length > 1 && html("a", { href, class: "more" }, `See all ${number(changes.length)} together`),
    factList(event.facts),
  );
}

function regressions(events) {
  const newFirst = events.toSorted((a, b) => b.event.new - a.event.new);
  const order = events.some(({ event }) => event.new)
    ? "those of the last week first, then the worst"
    : "worst first";
  const narrowed = scope.dated || scope.series.length < report.series.length;
  return section(
    "Regressions that still stand",
    timeline(),
    events.length
      ? [aside(`${count(events.length, "event")}, ${order}.`), longList("events", 3, newFirst, eventCard)]
      : nothingFound(`No lasting regression ${narrowed ? "in view" : "to act on"}.`),
    report.leftOut && aside(`Not listed, in the whole report: ${report.leftOut}.`),
  );
}

function otherEvents(events) {
  const row = ({ event, changes }) => {
    const kinds = [...Map.groupBy(changes, ({ kind }) => kind)].map(([kind, own]) =>
      count(own.length, kind, kind.replace(/h$/, "he") + "s"),
    );
    const part = changes.length < event.changes.length && dim(` In view: ${kinds.join(", ")}.`);
    return html(
      "li",
      { class: "marked" },
      dim(eventTime(event)),
      html("a", { href: eventAddress(event), class: "item" }, `Event ${event.number}: ${event.title}`, part),
    );
  };
  return (
    events.length > 0 &&
    section("Improvements, and what no longer stands", longList("others", 5, events, row))
  );
}

/** A card for each day, the latest first. */
function cardsByDay(name, findings, timeOf, words) {
  const byDay = [...Map.groupBy(findings, ({ series }) => (series.timed ? day(timeOf(series)) : ""))];
  const group = ([date, own]) =>
    card(
      "warn",
      [countSeries(own.length), dim(date && `${words} ${date}`)],
      longList(`${name}-${date}`, 3, own, finding),
    );
  return longList(
    name,
    2,
    byDay.sort(([a], [b]) => byName(b, a)),
    group,
  );
}

function newestRuns() {
  const found = inScope(report.newest).filter(({ series }) => lastInView(series) === series.length - 1);
  const marked = found.map((one) => ({ ...one, position: one.series.length - 1, tone: "bad" }));
  const about = aside(
    `${countSeries(found.length)}, the latest day first. One run is not yet a lasting change.`,
  );
  return (
    found.length > 0 &&
    section(
      "The newest run looks wrong",
      about,
      cardsByDay("newest", marked, (series) => series.at.at(-1), "last run on"),
    )
  );
}

const withLatest = (series) => ({
  series,
  figure: reading(resultAt(series, series.length - 1), series),
  note: "latest",
});

function newSeries() {
  const isNew = ({ began, states }) =>
    scope.dated ? began !== null && scope.holds(began) : states.includes("new");
  const found = scope.series.filter(isNew).map(withLatest);
  const about = aside(
    `${countSeries(found.length)} began ${scope.dated ? "in these dates" : "in the last week"}.`,
  );
  return (
    found.length > 0 &&
    section(
      "New series",
      about,
      cardsByDay("new", found, (series) => series.began, "first run on"),
    )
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

/** This and `seriesGap` give a function that draws the gap's card, or [] if it is out of view. */
function emptyJobs({ title, jobs }, n) {
  const inView = jobs.filter(([, time]) => scope.holds(Date.parse(time)));
  const dates = extent(inView.flatMap(([, time]) => (time ? Date.parse(time) : [])))
    .filter(Number.isFinite)
    .map(day);
  const row = ([id, time, about]) =>
    html("li", { class: "marked" }, cell(id), dim(joined([time && minute(time), about])));
  const name = [
    `${count(inView.length, "job")} with no results`,
    dim(joined([title, [...new Set(dates)].join(" to ")])),
  ];
  return inView.length ? () => card("dim", name, longList(`jobs-${n}`, 3, inView, row)) : [];
}

function seriesGap({ title, span: [first, last], series }, n, matching) {
  const own = series.map((position) => report.series[position]).filter((one) => matching.has(one));
  if (!own.length || !scope.holds(first * DAY, (last + 1) * DAY - 1)) return [];
  return () =>
    card("dim", `${countSeries(own.length)} ${title}`, longList(`gap-${n}`, 2, own.map(withLatest), finding));
}

function gaps() {
  // A series that stopped may have no run in the dates.
  const matching = new Set(scope.matching);
  const list = (kind, prepare, many) => {
    const cards = report.gaps.flatMap((gap, n) => (gap.kind === kind ? prepare(gap, n, matching) : []));
    return (
      cards.length > 0 && [
        cards.length > 1 && aside(`${number(cards.length)} ${many}.`),
        longList(kind, 1, cards, (draw) => draw()),
      ]
    );
  };
  const lists = [
    list("empty", emptyJobs, "groups of jobs with no results, the largest first"),
    list("stopped", seriesGap, "days on which series stopped, the latest first"),
    list("silent", seriesGap, "long silences, the largest first"),
  ];
  return section(
    "Gaps in the data",
    lists.some(Boolean) ? lists : aside("No job without results, stopped series or long silence found."),
  );
}
