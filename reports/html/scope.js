// What the address selects for every screen: the dates, the filters, and the series that meet them.

const DAY = 86_400_000;
const OF_SERIES = ["model", "metric", "verdict"];

/** A date or a time, in UTC unless it says. As the `end` of a range, a date means its last instant. */
function readTime(text, end) {
  if (!/^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$/.test(text)) return NaN;
  if (text.length === 10) return Date.parse(text) + (end ? DAY - 1 : 0);
  return Date.parse(text.replace(" ", "T") + (/(Z|[+-]\d\d:\d\d)$/.test(text) ? "" : "Z"));
}

/** The changes of address that show these times: whole days, unless the range is short. */
function datesOf([from, to]) {
  if (to - from > 10 * DAY) return { from: day(from), to: day(to) };
  const second = (time) => new Date(1000 * time).toISOString().slice(0, 19);
  return { from: second(Math.floor(from / 1000)), to: second(Math.ceil(to / 1000)) };
}

const ownValue = (fields, name) => (Object.hasOwn(fields, name) ? fields[name] : undefined);
const fieldOf = (series, name) => (OF_SERIES.includes(name) ? series[name] : ownValue(series.fields, name));

class Scope {
  /** What is wrong with the address goes into `problems`. */
  constructor() {
    this.problems = [];
    this.from = this.readDate("from", -Infinity);
    this.to = this.readDate("to", Infinity);
    this.dated = this.from > -Infinity || this.to < Infinity;
    if (this.from > this.to) this.problems.push("The dates end before they start.");
    const pairs = view.getAll("where").map((text) => text.split(/=(.*)/s));
    // Values of one name are alternatives. As with --where, a name that a series does not state is its jobs'.
    this.conditions = [...Map.groupBy(pairs, ([name]) => name)].map(([name, found]) => {
      const values = found.map(([, value]) => value);
      return { name, values, ofJobs: report.jobs.map((job) => values.includes(ownValue(job.fields, name))) };
    });
    this.cache = new Map();
    /** The series that meet the search and the filters, and have a run in the dates. */
    this.series = search(report.series, view.get("q") ?? "").filter((series) => this.admits(series));
    this.included = new Set(this.series);
    this.narrowed = this.dated || this.series.length < report.series.length;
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

  /** Makes the test of whether a point's job meets the filters. */
  jobTest(series) {
    const ofJobs = this.conditions.filter(({ name }) => fieldOf(series, name) === undefined);
    return (position) => ofJobs.every((one) => one.ofJobs[series.jobs[position]]);
  }

  /** And of whether the point is in view. */
  pointTest(series) {
    const meets = this.jobTest(series);
    return (position) => this.holds(series.at[position]) && meets(position);
  }

  admits(series) {
    const clashes = ({ name, values }) => ![undefined, ...values].includes(fieldOf(series, name));
    if (this.conditions.some(clashes)) return false;
    const inView = this.pointTest(series);
    return series.jobs.some((_, position) => inView(position));
  }

  /** The positions of its points that are in view. */
  positions(series) {
    if (!this.cache.has(series)) this.cache.set(series, positionsWhere(series, this.pointTest(series)));
    return this.cache.get(series);
  }

  changesOf(series) {
    const inView = this.pointTest(series);
    return series.changes.filter((change) => inView(change.at));
  }

  /** The events that have a change in view, each with those changes. */
  events() {
    const inView = ({ series, at }) => this.included.has(series) && this.pointTest(series)(at);
    return report.events
      .map((event) => [event, event.changes.filter(inView)])
      .filter(([, changes]) => changes.length);
  }

  /** The series of the open event, worst first, else all. */
  listed() {
    if (!this.event) return this.series;
    return [...new Set(this.event.changes.map((change) => change.series))].filter((one) =>
      this.included.has(one),
    );
  }

  /** What the charts show: the series that were ticked, else those listed. */
  chosen() {
    return this.picked.length ? this.picked.filter((series) => this.admits(series)) : this.listed();
  }

  /** The ends of a time axis for these series. */
  span(all) {
    const ends = (series) => [0, -1].map((end) => series.at[this.positions(series).at(end)]);
    const [first, last] = extent(all.flatMap(ends).filter(Number.isFinite));
    const [from, to] = [Math.max(this.from, report.span[0]), Math.min(this.to, report.span[1])];
    return [this.from > -Infinity ? from : first, this.to < Infinity ? to : last];
  }
}

/** The present view's. */
let scope;
