// Dates and times, in UTC, as the page prints and reads them.

import { DAY } from "./numbers.js";

const DATE_OR_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?: ?(?:Z|UTC)|([+-]\d\d:\d\d))?)?$/;

export const second = (time) => new Date(time).toISOString().slice(0, 19);
export const minute = (time) => second(time).slice(0, 16).replace("T", " ");
export const day = (time) => second(time).slice(0, 10);

/** NaN unless it is a real date or time. As the `end` of a range, it means its own last instant. */
export function readTime(text, end = false) {
  const [, date, clock, seconds, zone] = text.trim().match(DATE_OR_TIME) ?? [];
  const start = Date.parse(`${date}T${clock ?? "00:00"}${seconds ?? ""}${zone ?? "Z"}`);
  // Date.parse turns February 31 into a day of March.
  if (Number.isNaN(start) || day(Date.parse(date)) !== date) return NaN;
  return end ? start + (seconds ? 1000 : clock ? 60_000 : DAY) - 1 : start;
}

/** The changes of address that show these times: whole days, unless the range is short. */
export function datesOf(/** @type {number[]} */ [from, to]) {
  const spell = to - from > 10 * DAY ? day : second;
  return { from: spell(from), to: spell(to) };
}
