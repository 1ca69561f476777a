// The report's data: the index, read at once, and each series' points, inflated when it is opened.

const index = JSON.parse(document.getElementById("index").textContent);

async function inflatePack(position) {
  const encoded = document.querySelectorAll(".pack")[position].textContent;
  const packed = new Blob([Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt(0))]);
  const text = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).text();
  const [details, { textByJob, ...points }, jobs, commands] = text
    .split("\n")
    .map((line) => JSON.parse(line));
  let job = 0;
  points.job = points.step.map((step) => (job += step));
  points.command = commands.value.flatMap((command, n) => Array(commands.len[n]).fill(command));
  points.text = Array(points.job.length);
  const byJob = [...points.job.keys()].sort((a, b) => points.job[a] - points.job[b]);
  textByJob?.forEach((line, n) => (points.text[byJob[n]] = line));
  return { details, points, jobs };
}

const rowOf = (columns, at) =>
  Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, column[at]]));

/** The series with its chart's details, all its `points`, and as `runs` those that were analysed. */
async function loadSeries(series) {
  const pack = await inflatePack(series.pack);
  const details = pack.details[series.place];
  const first = pack.details.slice(0, series.place).reduce((sum, other) => sum + other.length, 0);
  const runs = [];
  const points = Array.from({ length: details.length }, (_, position) => {
    const own = rowOf(pack.points, first + position);
    const job = rowOf(pack.jobs, own.job);
    const time = own.after == null ? null : 1000 * (own.after + (job.time ?? 0));
    const point = { ...job, ...own, position, time, reruns: [] };
    point.failed = details.failures.includes(point.status);
    // A job that printed a status in place of a number has no run of its own, and sits between two.
    point.run = !details.band || point.value != null ? runs.push(point) : runs.length + 0.5;
    return point;
  });
  for (const [run, why] of details.suspicious) Object.assign(runs[run], { suspicious: true, why });
  for (const [position, rerun] of details.reruns) points[position].reruns.push(rerun);
  for (const change of details.changes) runs[change.index].change = change;
  return { ...series, ...details, points, runs };
}

function shellWord(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}

function reproduceCommand({ command, job_id }) {
  if (command.startsWith("#")) return command; // says how to add a way to run it
  const job = shellWord(job_id);
  // An id that begins with a dash must not be read as an option.
  if (job_id.startsWith("-")) return `${command.replace(" JOB", "")} -- ${job}`;
  return command.replace("JOB", () => job);
}
