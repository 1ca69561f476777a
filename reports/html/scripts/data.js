// The report's data. The index and every result are read at once, and a series' details when it is opened.

import { extent } from "./numbers.js";

export const report = /** @type {Report} */ ({});

async function inflate(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).text()).split("\n").map((line) => JSON.parse(line));
}

const packs = (kind) => [...document.querySelectorAll(`.pack-${kind}`)];

/** @returns {any} */
const rowOf = (columns, at) =>
  Object.fromEntries(Object.entries(columns).map(([name, all]) => [name, all[at]]));

/** @returns {Job} */
function jobOf({ job_id, commit, url, began, place, files, context, ...machine }) {
  const stated = Object.entries({ ...machine, ...JSON.parse(context ?? "{}") }).filter(([, value]) => value);
  return { job_id, commit, url, began, place, files, fields: Object.fromEntries(stated) };
}

export async function loadReport() {
  const inflated = await Promise.all([...packs("index"), ...packs("results")].map(inflate));
  const [[summary, series, jobs], ...results] = inflated;
  Object.assign(report, summary, { series, byId: new Map(series.map((one) => [one.id, one])) });
  report.jobs = (jobs.job_id ?? []).map((_, at) => jobOf(rowOf(jobs, at)));
  report.packs = Map.groupBy(report.series, (one) => one.pack);
  for (const [pack, [columns]] of results.entries()) shareOut(columns, report.packs.get(pack));
  report.span = extent(series.filter((one) => one.timed).flatMap((one) => [one.at[0], one.at.at(-1)]));
  report.timed = report.span[0] <= report.span[1];
  for (const event of report.events) event.changes = [];
  const listed = summary.sections.flatMap(({ groups }) => groups.flatMap(({ rows }) => rows));
  for (const row of listed) row.series = series[row.series];
  for (const one of series) {
    for (const variant of one.variants) variant.series = one;
    for (const change of one.changes) {
      Object.assign(change, { series: one, time: one.at[change.at], event: report.events[change.event - 1] });
      if (change.event) change.event.changes[change.rank] = change;
      if (change.lead) change.event.lead = change;
    }
  }
}

/** Gives each series its part of a pack's columns. */
function shareOut({ value, status, step, after }, /** @type {Series[]} */ packed) {
  const jobs = new Int32Array(step.length);
  const times = new Float64Array(step.length);
  for (let n = 0, job = 0; n < step.length; n++) {
    jobs[n] = job += step[n];
    const { began } = report.jobs[job];
    times[n] = after ? (after[n] ?? NaN) + (began ?? 0) : (began ?? NaN);
  }
  let offset = 0;
  for (const series of packed) {
    const own = [offset, offset + series.length];
    series.offset = offset;
    series.values = value?.slice(...own) ?? [];
    series.statuses = status?.slice(...own) ?? [];
    series.jobs = jobs.subarray(...own);
    series.times = times.subarray(...own);
    series.timed = !series.times.includes(NaN);
    series.at = series.timed ? inCommitOrder(series) : series.times.map(() => NaN);
    offset += series.length;
  }
}

/** The times of the runs, but one that came after a later commit's is moved back to its own commit. */
function inCommitOrder({ times, jobs }) {
  const at = times.slice();
  for (let n = at.length - 2; n >= 0; n--) at[n] = Math.min(at[n], at[n + 1]);
  for (let n = 0; n < at.length; n++) {
    if (at[n] === times[n]) continue;
    at[n] = Math.max(Math.min(report.jobs[jobs[n]].place ?? at[n], at[n]), at[n - 1] ?? -Infinity);
  }
  return at;
}

export const jobAt = (series, at) => report.jobs[series.jobs[at]];
export const resultAt = (series, at) => series.values[at] ?? series.statuses[at];
export const failedAt = ({ failures, statuses }, at) =>
  failures.length > 0 && failures.includes(statuses[at]);
export const variantAt = (/** @type {Series} */ series, at) =>
  series.variants.findLast((one) => one.start <= at);
export const changeIn = (event, /** @type {Series} */ series) =>
  series.changes.find((one) => event && one.event === event);
export const ownValue = (fields, name) => (Object.hasOwn(fields, name) ? fields[name] : undefined);

/** The level that the analysis fitted at a point, and the noise around it. Empty for a series of statuses. */
export function bandAt(/** @type {Series} */ { band }, position) {
  const next = band?.findIndex(([at]) => at >= position) ?? -1;
  if (next < 1) return band?.at(next)?.slice(1) ?? [];
  const [from, to] = [band[next - 1], band[next]];
  return [1, 2].map((n) => from[n] + ((to[n] - from[n]) * (position - from[0])) / (to[0] - from[0]));
}

let opened = {};

/** What only the series' own screen shows, with each of its `points` as an object. */
export async function loadDetails(/** @type {Series} */ series) {
  if (opened.series === series) return opened.details;
  const packed = report.packs.get(series.pack);
  const pack = opened.series?.pack === series.pack ? opened.pack : await loadDetailsPack(packed);
  const own = pack.details[packed.indexOf(series)];
  const points = Array.from(series.jobs, (job, position) => ({
    ...rowOf(pack.sources, series.offset + position),
    position,
    job: report.jobs[job],
    value: series.values[position] ?? null,
    status: series.statuses[position] ?? null,
    failed: failedAt(series, position),
    command: own.commands[variantAt(series, position).rank],
    change: series.changes.find((change) => change.at === position),
    suspicious: null,
    reruns: [],
  }));
  for (const [position, why] of own.suspicious) points[position].suspicious = why;
  for (const [position, rerun] of own.reruns) points[position].reruns.push(rerun);
  opened = { series, pack, details: { ...own, points } };
  return opened.details;
}

async function loadDetailsPack(packed) {
  const [details, { textByJob, ...sources }] = await inflate(packs("details")[packed[0].pack]);
  const jobs = packed.flatMap((series) => [...series.jobs]);
  const byJob = [...jobs.keys()].sort((a, b) => jobs[a] - jobs[b]);
  sources.text = Array(jobs.length);
  for (const [n, line] of textByJob?.entries() ?? []) sources.text[byJob[n]] = line;
  return { details, sources };
}
