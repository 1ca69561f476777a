// What the address selects for every screen: the dates, the filters, and the series that meet them.

import { view } from "./address.js";
import { bandAt, changeIn, ownValue, report } from "./data.js";
import { extent } from "./numbers.js";
import { search } from "./search.js";
import { readTime } from "./times.js";
import { countSeries, number } from "./wording.js";

export const OF_SERIES = ["model", "metric", "verdict"];

/** Whether no filter rules out a variant by its own fields. */
export const admits = (/** @type {Condition[]} */ conditions, fields) =>
  conditions.every(({ name, values }) => !ownValue(fields, name) || values.includes(fields[name]));

/**
 * The positions of a variant's runs that pass `test` and meet the filters, up to `most` of them.
 * As with --where, a name that the variant does not state is looked for in its jobs.
 * @param {Variant} variant @param {Condition[]} conditions
 */
export function runsOf(
  { series, fields, start, stop },
  conditions,
  test = (_series, _at) => true,
  most = Infinity,
) {
  const found = [];
  if (!admits(conditions, fields)) return found;
  const ofContext = conditions.filter(({ name }) => !ownValue(fields, name));
  for (let at = start; at < stop && found.length < most; at++) {
    if (test(series, at) && ofContext.every((one) => one.ofJobs[series.jobs[at]])) found.push(at);
  }
  return found;
}

/** Several values of one name are alternatives. @returns {Condition[]} */
function readConditions() {
  const pairs = view.getAll("where").map((text) => text.split(/=(.*)/s));
  return [...Map.groupBy(pairs, ([name]) => name)].map(([name, found]) => {
    const values = found.map(([, value]) => value);
    return { name, values, ofJobs: report.jobs.map((job) => values.includes(ownValue(job.fields, name))) };
  });
}

class Scope {
  /** What is wrong with the address. */
  problems = [];
  #positions = new Map();
  holdsRun = (series, at) => this.holds(series.at[at]);

  constructor() {
    this.from = this.readDate("from", -Infinity);
    this.to = this.readDate("to", Infinity);
    this.dated = this.from > -Infinity || this.to < Infinity;
    if (this.from > this.to) this.problems.push("The dates end before they start.");
    this.conditions = readConditions();
    this.ofRuns = this.conditions.filter(({ name }) => !OF_SERIES.includes(name));
    /** The series that meet the search and the filters, whatever the dates. */
    this.matching = search(report.series, view.get("q") ?? "").filter((series) => this.meetsFilters(series));
    /** Those of them that have a run in the dates. */
    this.series = this.matching.filter((series) => this.meetsDates(series));
    this.matches = new Set(this.matching);
    this.included = new Set(this.series);
    this.event = report.events.find((event) => event.id === view.get("event"));
    if (view.has("event") && !this.event) this.problems.push("The event in this link is not in this report.");
    this.picked = view.getAll("pick").flatMap((id) => report.byId.get(id) ?? []);
    const lost = view.getAll("pick").length - this.picked.length;
    if (lost) this.problems.push(`This report lacks ${countSeries(lost)} that this link chose.`);
  }

  readDate(name, open) {
    const time = view.has(name) ? readTime(view.get(name), name === "to") : open;
    if (!Number.isNaN(time)) return time;
    this.problems.push(`${view.get(name)} is not a date, so it is ignored.`);
    return open;
  }

  /** What has no time cannot be ruled out. */
  holds(first, last = first) {
    return !(last < this.from || first > this.to);
  }

  hasRun(/** @type {Series} */ series, test = undefined) {
    return series.variants.some((variant) => runsOf(variant, this.ofRuns, test, 1).length);
  }

  meetsFilters(series) {
    const meets = ({ name, values }) => !OF_SERIES.includes(name) || values.includes(series[name]);
    return this.conditions.every(meets) && (!this.ofRuns.length || this.hasRun(series));
  }

  meetsDates(series) {
    if (!this.dated) return true;
    return this.ofRuns.length
      ? this.hasRun(series, this.holdsRun)
      : series.at.some((time) => this.holds(time));
  }

  /** The positions of its points that are in view. @returns {number[]} */
  positions(/** @type {Series} */ series) {
    if (!this.#positions.has(series)) {
      const parts = series.variants.map((one) => runsOf(one, this.ofRuns, this.holdsRun));
      this.#positions.set(series, [].concat(...parts));
    }
    return this.#positions.get(series);
  }

  shows(/** @type {Change} */ { series, at, time }) {
    return this.holds(time) && (!this.ofRuns.length || this.positions(series).includes(at));
  }

  changesOf(/** @type {Series} */ series) {
    return series.changes.filter((change) => this.shows(change));
  }

  /** The events that have a change in view, each with those changes. */
  events() {
    const inView = (change) => this.included.has(change.series) && this.shows(change);
    const all = report.events.map((event) => ({ event, changes: event.changes.filter(inView) }));
    return all.filter(({ changes }) => changes.length);
  }

  /** Those of `among` that are in the open event, worst first. All of them if none is open. */
  listed(among = this.series) {
    if (!this.event) return among;
    const wanted = new Set(among);
    return [...new Set(this.event.changes.map((change) => change.series))].filter((one) => wanted.has(one));
  }

  /** What the charts show: the series that were ticked, else those listed, with the worst event's first. */
  chosen(among = this.series) {
    // The search finds series to tick, so it hides none that are.
    const isShown = (one) => this.meetsFilters(one) && (among === this.matching || this.meetsDates(one));
    if (this.picked.length) return this.picked.filter(isShown);
    if (this.event) return this.listed(among);
    const changed = this.events().flatMap(({ changes }) => changes.map((change) => change.series));
    return [...new Set([...changed, ...among])];
  }

  /** The chosen series, and those of them that can share an axis: all that have times, if any has. */
  onOneAxis(chosen = this.chosen()) {
    const timed = chosen.filter((series) => series.timed);
    return [chosen, timed.length ? timed : chosen];
  }

  /** The horizontal axis for these series, which all have times or all lack them. @returns {Axis} */
  axis(/** @type {Series[]} */ all) {
    if (!all[0].timed) return runsAxis([1, extent(all.map((series) => series.length))[1]]);
    const ends = (series) => [0, -1].map((end) => series.at[this.positions(series).at(end)]);
    const [first, last] = extent(all.flatMap(ends).filter(Number.isFinite));
    const [from, to] = [Math.max(this.from, report.span[0]), Math.min(this.to, report.span[1])];
    return { time: true, range: [this.from > -Infinity ? from : first, this.to < Infinity ? to : last] };
  }
}

export const runsAxis = (range) => ({ range, whole: true, format: (n) => `run ${n}` });

/** The present view's. @type {Scope} */
export let scope;

export function updateScope() {
  scope = new Scope();
}

/** What a series is measured against: its level before the open event, else at its first run in view. */
export function startingLevel(series) {
  const change = changeIn(scope.event, series);
  return change && !change.ofStatuses ? change.before : bandAt(series, scope.positions(series)[0])[0];
}
