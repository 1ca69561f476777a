// What the report opens on: the summaries, regressions that stand, and series that fail, stopped or are new.

import { eventAddress, seriesAddress, view } from "./address.js";
import { report, resultAt } from "./data.js";
import { aside, cell, dim, factList, html, section } from "./elements.js";
import { linesChart } from "./lines.js";
import { changeFinding, cut, finding, lastInView, longList, nothingInView, worstFirst } from "./lists.js";
import { DAY } from "./numbers.js";
import { scope } from "./scope.js";
import { seriesTable } from "./table.js";
import { timeline } from "./timeline.js";
import { minute } from "./times.js";
import { count, countSeries, eventTime, joined, number, reading, seriesName } from "./wording.js";

const FIRST_SUMMARIES = 4;

const card = (tone, title, ...children) => html.li({ class: `card edged-${tone}` }, html.h3(title), children);

export function overviewScreen() {
  if (!scope.matching.length) return nothingInView();
  const events = Map.groupBy(scope.events(), ({ changes }) => changes.some((change) => change.urgent));
  const all = section("All series", seriesTable(20));
  const findings = [
    summaries(),
    regressions(events.get(true) ?? []),
    report.sections.map(listSection),
    otherEvents(events.get(false) ?? []),
  ];
  return [html.h1("Overview"), view.has("q") ? [all, findings] : [findings, all]];
}

export function emptyScreen() {
  const jobs = report.sections.find(({ groups }) => groups.some(({ rows }) => rows.length));
  return [html.h1("No results yet"), html.p(report.whyEmpty), jobs && listSection(jobs)];
}

/** Those that still report come first, and then the longest. */
function summaries() {
  const stopped = (series) => Number(series.states.includes("stopped"));
  const found = scope.series
    .filter((series) => series.summary && series.band?.length)
    .sort((a, b) => stopped(a) - stopped(b) || b.length - a.length);
  const figure = (series) => {
    const name = html.a({ href: seriesAddress(series) }, seriesName(series));
    const latest = [
      reading(resultAt(series, lastInView(series)), series, 4),
      stopped(series) > 0 && ", stopped",
    ];
    const options = { x: scope.axis([series]), height: 130, changes: worstFirst(series.changes) };
    const chart = linesChart([{ series, colour: "colour-0" }], options);
    return html.figure({ class: "card" }, html.h3(name, html.span({ class: "newest" }, latest)), chart);
  };
  const [shown, more] = cut("summaries", FIRST_SUMMARIES, found, 3 * FIRST_SUMMARIES);
  return found.length > 0 && section("Summaries", html.div({ class: "panels" }, shown.map(figure)), more);
}

/** Too little data is never good news. */
function nothingFound(text) {
  const judged = scope.series.filter((series) => series.verdict !== "insufficient").length;
  const share = `${number(judged)} of ${countSeries(scope.series.length)} had enough runs to be judged.`;
  return aside(judged ? text : "Too few runs to tell.", " ", share);
}

/** An event's title counts all its changes, so this says which of them the reader sees. */
function partInView(event, changes) {
  const kinds = [...Map.groupBy(changes, ({ kind }) => kind)];
  const counted = kinds.map(([kind, own]) => count(own.length, kind, kind.replace(/h$/, "he") + "s"));
  return changes.length < event.changes.length && ` in view: ${counted.join(", ")}`;
}

function eventCard({ event, changes }) {
  const href = eventAddress(event);
  const part = partInView(event, changes);
  const urgent = changes.filter((change) => change.urgent);
  const title = html.a({ href, class: "item event" }, event.title);
  return card(
    urgent.some(({ kind }) => kind === "regression") ? "bad" : "warn",
    [event.new && html.span({ class: "chip" }, "new"), title, dim(joined([eventTime(event), part]))],
    factList(event.reruns),
    html.ul(urgent.slice(0, 3).map((change) => changeFinding(change))),
    changes.length > 1 && html.a({ href, class: "more" }, `See all ${number(changes.length)} together`),
    factList(event.facts),
  );
}

function regressions(events) {
  const newFirst = events.toSorted((a, b) => b.event.new - a.event.new);
  const about = aside(`${count(events.length, "event")}: those of the last week first, then the worst.`);
  const narrowed = scope.dated || scope.series.length < report.series.length;
  return section(
    "Regressions that still stand",
    timeline(),
    events.length
      ? [about, longList("events", 3, newFirst, eventCard)]
      : nothingFound(`No lasting regression ${narrowed ? "in view" : "to act on"}.`),
    report.leftOut && aside(`Not listed, in the whole report: ${report.leftOut}.`),
  );
}

function otherEvents(events) {
  const row = ({ event, changes }) => {
    const title = html.a(
      { href: eventAddress(event), class: "item" },
      event.title,
      dim(partInView(event, changes)),
    );
    return html.li({ class: "marked" }, dim(eventTime(event)), title);
  };
  const list = longList("others", 5, events, row);
  return events.length > 0 && section("Improvements, and what no longer stands", list);
}

/** One of the lists that Python made, without what is out of view. */
function listSection(/** @type {Section} */ { title, groups, about, if_empty }) {
  const inView = ({ rows, days, old }) => {
    if (days && !(scope.dated ? scope.holds(days[0] * DAY, (days[1] + 1) * DAY - 1) : !old)) return [];
    // A series that stopped may have no run in the dates.
    const among = days ? scope.matches : scope.included;
    return rows.filter((row) => (row.job ? scope.holds(Date.parse(row.time)) : among.has(row.series)));
  };
  const row = (/** @type {Row} */ one) => {
    const { series, figure, job, time, note } = one;
    if (job) return html.li({ class: "marked" }, cell(job), dim(joined([time && minute(time), note])));
    return finding({ ...one, figure: figure ?? reading(resultAt(series, series.length - 1), series) });
  };
  const group = ({ name, words, rows }) => {
    const counted = rows[0].job ? count(rows.length, "job") : countSeries(rows.length);
    return card("warn", joined([counted, words], " "), longList(name, 3, rows, row));
  };
  const found = groups
    .map((one, n) => ({ name: `${title}-${n}`, words: one.title, rows: inView(one) }))
    .filter(({ rows }) => rows.length);
  if (!found.length) return if_empty && section(title, nothingFound(if_empty));
  return section(title, about && aside(about), longList(title, 2, found, group));
}
