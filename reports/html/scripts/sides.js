// The two sides of a comparison. Each is a commit, a job or a range of times, as `logscan compare` takes them.

import { view } from "./address.js";
import { failedAt, jobAt, ownValue, report } from "./data.js";
import { runsOf, scope } from "./scope.js";
import { readTime, second } from "./times.js";
import { shortCommit } from "./wording.js";

/** Has `holds(series, position)` and the `reference` for a command, or else a `problem`. */
function readSide(text) {
  if (!text) return { problem: "Name both sides." };
  if (report.jobs.some((job) => job.job_id === text))
    return { reference: text, isJob: true, holds: (series, at) => jobAt(series, at).job_id === text };
  if (/^\d{4}-|\.\./.test(text)) return readRange(text);
  const begins = (whole, part) => whole.toLowerCase().startsWith(part.toLowerCase());
  const same = (a, b) => begins(a, b) || begins(b, a);
  const commits = text.length < 4 ? [] : report.jobs.flatMap((job) => job.commit ?? []);
  const stated = new Set(commits.filter((commit) => same(commit, text)));
  const [longest, ...others] = [...stated].sort((a, b) => b.length - a.length);
  if (!longest) return { problem: `This report has no commit or job ${text}.` };
  if (!others.every((commit) => same(commit, longest)))
    return { problem: `${text} begins several commits. Give more of it.` };
  return { reference: text, isCommit: true, holds: (series, at) => stated.has(jobAt(series, at).commit) };
}

/** A job that is one side is no part of the commit or the range on the other. */
export function readSides(texts) {
  return texts.map(readSide).map((side, n, both) => {
    const other = both[1 - n];
    const holds = (series, at) => side.holds(series, at) && !other.holds(series, at);
    return other.isJob && !side.isJob ? { ...side, holds } : side;
  });
}

function readRange(text) {
  const [first, last = first, extra] = text.split("..").map((end) => end.trim());
  const [from, to] = [first ? readTime(first) : -Infinity, last ? readTime(last, true) : Infinity];
  if (!(from <= to) || extra !== undefined)
    return { problem: `${text} is not a range of dates, such as 2025-03-01..2025-03-07.` };
  // The command takes a time as an instant, so the end of its minute or second is spelt out.
  const ends = [first.length > 10 ? second(from) : first, last.length > 10 ? `${second(to)}.999999` : last];
  return { reference: ends.join(".."), holds: ({ times }, at) => times[at] >= from && times[at] <= to };
}

/** As Level.of in analysis/levels.py: the mean without the top and bottom fifth. */
function trimmedMean(values) {
  const trimmed = Math.floor((values.length + 1) / 5);
  const kept = values.toSorted((a, b) => a - b).slice(trimmed, values.length - trimmed);
  return kept[0] === kept.at(-1) ? kept[0] : kept.reduce((sum, value) => sum + value) / kept.length;
}

/** A variant's runs on one side, whatever the page's dates, with their result. Null if it has none. */
export function onSide(/** @type {Variant} */ variant, side, conditions) {
  // A job that is named counts whatever its context.
  const binding = side.isJob ? conditions.filter(({ name }) => ownValue(variant.fields, name)) : conditions;
  return resultOf(variant, runsOf(variant, binding, side.holds));
}

/** The `value` and `status` of some of a variant's runs, and how many `failed`. */
export function resultOf(/** @type {Variant} */ variant, runs) {
  if (!runs.length) return null;
  const values = runs.flatMap((at) => variant.series.values[at] ?? []);
  const failed = runs.filter((at) => failedAt(variant.series, at));
  const status = variant.series.statuses[failed.at(-1) ?? runs.at(-1)];
  return { variant, runs, value: values.length ? trimmedMean(values) : null, failed: failed.length, status };
}

/** How much worse, in percent. With no better direction, any change counts. */
export const harmOf = (series, pct) =>
  series.direction ? (series.direction === "lower" ? pct : -pct) : Math.abs(pct);

/** The page judges nothing: a change is coloured only by a lasting one that was found between the two results. */
export function toneBetween(before, after) {
  if (!before || before.variant.series !== after?.variant.series) return "";
  const isBetween = ({ at, ofStatuses }) => !ofStatuses && before.runs[0] < at && at <= after.runs.at(-1);
  const agrees = (change) => change.after > change.before === after.value > before.value;
  return before.variant.series.changes.filter(isBetween).find(agrees)?.kind ?? "";
}

/** The commits that these series ran in the page's dates, or the jobs where they name none, newest first. */
export function sideChoices(all) {
  const ran = new Uint8Array(report.jobs.length);
  for (const series of all) for (const at of scope.positions(series)) ran[series.jobs[at]] = 1;
  const order = (job) => job.place ?? job.began ?? 0;
  const jobs = report.jobs.filter((_, n) => ran[n]).sort((a, b) => order(a) - order(b));
  const choices = new Map(jobs.map((job) => [job.commit ? shortCommit(job.commit) : job.job_id, job.began]));
  return [...choices].reverse();
}

/** What was typed for each side, else the open event's commits, else the two newest of `choices`. */
export function sideTexts(choices) {
  const ofEvent = scope.event?.commits.every(Boolean) && scope.event.commits.map(shortCommit);
  const usual = ofEvent || [choices[1]?.[0], choices[0]?.[0]];
  return ["before", "after"].map((name, n) => view.get(name)?.trim() ?? usual[n] ?? "");
}
