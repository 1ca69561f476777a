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
import { DAY } from "./numbers.js";
import { scope } from "./scope.js";
import { seriesTable } from "./table.js";
import { timeline } from "./timeline.js";
import { minute } from "./times.js";
import { count, countSeries, eventTime, joined, number, reading, seriesName, withCode } from "./wording.js";

const FIRST_SUMMARIES = 4;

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
  const advice = jobs
    ? "The store has jobs, but no result could be read from them. `logscan parse FILE` shows what a file gives, and a pattern in logscan.toml reads other formats."
    : "The store is empty, or none of its results names a benchmark. Fill it with `logscan import` or `logscan fetch`, or try `logscan demo`.";
  return [html.h1("No results yet"), html.p(withCode(advice)), jobs && listSection(jobs)];
}

/** Those that still report come first, and then the longest. */
function summaries() {
  const stopped = (series) => Number(series.states.includes("stopped"));
  const found = scope.series
    .filter((series) => series.summary && series.band?.length)
    .sort((a, b) => stopped(a) - stopped(b) || b.length - a.length);
  const figure = (series) => {
    const shifts = worstFirst(series.changes).map((change) => ({ change, text: change.size }));
    const name = html.a({ href: seriesAddress(series) }, seriesName(series));
    const latest = html.span(
      { class: "newest" },
      reading(resultAt(series, lastInView(series)), series, 4),
      stopped(series) > 0 && dim(" stopped"),
    );
    const chart = linesChart([{ series, colour: "colour-0" }], {
      x: scope.axis([series]),
      height: 130,
      shifts,
    });
    return html.figure({ class: "card" }, html.h3(name, latest), chart);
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

function eventCard({ event, changes }) {
  const href = eventAddress(event);
  const part = changes.length < event.changes.length && `${number(changes.length)} of its changes in view`;
  const title = html.a({ href, class: "item event" }, `Event ${event.number}: ${event.title}`);
  return card(
    changes.some(({ kind, urgent }) => urgent && kind === "regression") ? "bad" : "warn",
    [event.new && html.span({ class: "chip" }, "new"), title, dim(joined([eventTime(event), part]))],
    factList(event.reruns),
    html.ul(changes.slice(0, 3).map((change) => changeFinding(change))),
    changes.length > 1 && html.a({ href, class: "more" }, `See all ${number(changes.length)} together`),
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
    return html.li(
      { class: "marked" },
      dim(eventTime(event)),
      html.a({ href: eventAddress(event), class: "item" }, `Event ${event.number}: ${event.title}`, part),
    );
  };
  return (
    events.length > 0 &&
    section("Improvements, and what no longer stands", longList("others", 5, events, row))
  );
}

/** One of the lists that Python made, without what is out of view. */
function listSection(/** @type {Section} */ { title, groups, about, if_empty }) {
  const inView = ({ rows, days, old }) => {
    if (days && !(scope.dated ? scope.holds(days[0] * DAY, (days[1] + 1) * DAY - 1) : !old)) return [];
    // A series that stopped may have no run in the dates.
    const among = days ? scope.matches : scope.included;
    return rows.filter((row) => (row.job ? scope.holds(Date.parse(row.time)) : among.has(row.series)));
  };
  const row = (one) =>
    one.job
      ? html.li({ class: "marked" }, cell(one.job), dim(joined([one.time && minute(one.time), one.note])))
      : finding({
          ...one,
          figure: one.figure ?? reading(resultAt(one.series, one.series.length - 1), one.series),
        });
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
