// The report's data. The index and every result are read at once, and a series' details when it is opened.

/** Its `series`, `jobs`, `events` and other findings. A time that is not known is NaN. */
const report = {};

async function inflate(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).text()).split("\n").map((line) => JSON.parse(line));
}

const packs = (kind) => [...document.querySelectorAll(`.pack-${kind}`)];

function rowOf(columns, at) {
  return Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, column[at]]));
}

async function loadReport() {
  const [[summary, series, jobs], ...results] = await Promise.all(
    [...packs("index"), ...packs("results")].map(inflate),
  );
  Object.assign(report, summary, { series, byId: new Map(series.map((one) => [one.id, one])) });
  report.jobs = (jobs.job_id ?? []).map((_, at) => withFields(rowOf(jobs, at)));
  report.packs = Map.groupBy(series, (one) => one.pack);
  results.forEach(([columns], pack) => shareOut(columns, report.packs.get(pack)));
  report.span = extent(series.filter((one) => one.timed).flatMap((one) => [one.at[0], one.at.at(-1)]));
  report.timed = report.span[0] <= report.span[1];
  for (const event of report.events) event.changes = [];
  for (const one of series) {
    for (const change of one.changes) {
      Object.assign(change, { series: one, time: one.at[change.at], event: report.events[change.event - 1] });
      if (change.event) change.event.changes[change.rank] = change;
      if (change.lead) change.event.lead = change;
    }
  }
}

/** Its `fields` are what it can be filtered and coloured by. It has `settings` in series that switched theirs. */
function withFields(job) {
  const { runner, runner_type, gpu, driver, branch } = job;
  const spelt = ([name, value]) => [name, String(value ?? "")];
  const settings = Object.entries(JSON.parse(job.settings ?? "{}")).map(spelt);
  const context = Object.entries({
    runner,
    runner_type,
    gpu,
    driver,
    branch,
    ...JSON.parse(job.context ?? "{}"),
  });
  const stated = (pairs) => Object.fromEntries(pairs.filter(([, value]) => value));
  return {
    ...job,
    switched: settings.map(([name]) => name),
    settings: stated(settings),
    fields: stated([...settings, ...context]),
  };
}

/** Gives each series its `values`, `statuses`, `jobs` and `times`, and as `at` where its points are drawn. */
function shareOut({ value, status, step, after }, packed) {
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
    for (const name of jobAt(series, 0).switched) delete series.fields[name];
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

const jobAt = (series, position) => report.jobs[series.jobs[position]];
const resultAt = (series, position) => series.values[position] ?? series.statuses[position];
const fieldsAt = (series, position) => ({ ...series.fields, ...jobAt(series, position).settings });
const failedAt = ({ failures, statuses }, position) =>
  failures.length > 0 && failures.includes(statuses[position]);

function positionsWhere(series, test) {
  const positions = [];
  for (let at = 0; at < series.length; at++) if (test(at)) positions.push(at);
  return positions;
}

/** The level that the analysis fitted, at a point. Undefined for a series of statuses. */
function levelAt({ band }, position) {
  const next = band?.findIndex(([at]) => at >= position) ?? -1;
  if (next < 1) return band?.at(next)?.[1];
  const [[from, low], [to, high]] = [band[next - 1], band[next]];
  return low + ((high - low) * (position - from)) / (to - from);
}

let opened = {};

/** What only the series' own screen shows, with each of its `points` as an object. */
async function loadDetails(series) {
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
    command: own.commands.findLast(([first]) => first <= position)[1],
    reruns: [],
  }));
  for (const [position, why] of own.suspicious) points[position].why = why;
  for (const [position, rerun] of own.reruns) points[position].reruns.push(rerun);
  for (const change of series.changes) points[change.at].change = change;
  opened = { series, pack, details: { ...own, points } };
  return opened.details;
}

async function loadDetailsPack(packed) {
  const [details, { textByJob, ...sources }] = await inflate(packs("details")[packed[0].pack]);
  const jobs = packed.flatMap((series) => [...series.jobs]);
  const byJob = [...jobs.keys()].sort((a, b) => jobs[a] - jobs[b]);
  sources.text = Array(jobs.length);
  textByJob?.forEach((line, n) => (sources.text[byJob[n]] = line));
  return { details, sources };
}
