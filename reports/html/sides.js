// The two sides of a comparison. Each is a commit, a job or a range of dates, as `logscan compare` takes them.

/** As Level.of in analysis/levels.py: the mean without the top and bottom fifth. A test holds the two equal. */
function trimmedMean(values) {
  const cut = Math.floor((values.length + 1) / 5);
  const kept = values.toSorted((a, b) => a - b).slice(cut, values.length - cut);
  return kept[0] === kept.at(-1) ? kept[0] : kept.reduce((sum, value) => sum + value) / kept.length;
}

/** Has `holds(series, position)` and the `reference` for a command, or else a `problem`. */
function readSide(text) {
  const isJob = report.jobs.some((job) => job.job_id === text);
  if (isJob) return { reference: text, holds: (series, at) => jobAt(series, at).job_id === text };
  const ends = /^\d{4}-\d\d-\d\d$/.test(text) ? [text, text] : text.split("..");
  if (ends.length === 2) {
    const [from, to] = [
      ends[0] ? readTime(ends[0]) : -Infinity,
      ends[1] ? readTime(ends[1], true) : Infinity,
    ];
    if (!(from <= to)) return { problem: `${text} is not a range of dates, such as 2025-03-01..2025-03-07.` };
    return { reference: ends.join(".."), holds: ({ times }, at) => times[at] >= from && times[at] <= to };
  }
  const same = (a, b) =>
    a.toLowerCase().startsWith(b.toLowerCase()) || b.toLowerCase().startsWith(a.toLowerCase());
  const stated = new Set(
    report.jobs.flatMap(({ commit }) => (commit && text.length >= 4 && same(commit, text) ? commit : [])),
  );
  const commits = [...stated].sort((a, b) => b.length - a.length);
  if (!commits.length) return { problem: `This report has no commit or job ${text}.` };
  if (!commits.every((commit) => same(commit, commits[0])))
    return { problem: `${text} begins several commits. Give more of it.` };
  return { reference: text, holds: (series, at) => stated.has(jobAt(series, at).commit) };
}

/** A series' runs on one side, whatever the page's dates: their number, their `value` and last `failure`. */
function onSide(series, side) {
  const ofJobs = scope.jobTest(series);
  const positions = positionsWhere(series, (at) => side.holds(series, at) && ofJobs(at));
  const values = positions.flatMap((at) => series.values[at] ?? []);
  const failed = positions.filter((at) => failedAt(series, at));
  const status = series.statuses[failed.at(-1) ?? positions.at(-1)];
  return {
    runs: positions.length,
    value: values.length ? trimmedMean(values) : null,
    failed: failed.length,
    status,
    last: positions.at(-1),
  };
}

/** Null where a side has no number, or the change is from zero. */
function percentChange(before, after) {
  if (before === null || after === null) return null;
  return before === after ? 0 : before ? 100 * (ratioTo(before, after) - 1) : null;
}

const harmOf = (series, pct) => ({ lower: pct, higher: -pct })[series.direction] ?? Math.abs(pct);

/** A hint for the eye, not a verdict: grey within three times the series' noise, or where that is unknown. */
function toneOf(series, pct) {
  if (series.muted || series.noise === null || Math.abs(pct) <= 3 * series.noise) return "dim";
  return !series.direction ? "warn" : harmOf(series, pct) > 0 ? "bad" : "good";
}

/** The commits that these series ran in the page's dates, or the jobs where they name none, newest first. */
function sideChoices(all) {
  const jobs = new Set();
  for (const series of all) for (const at of scope.positions(series)) jobs.add(series.jobs[at]);
  const order = (job) => job.place ?? job.began ?? 0;
  const sorted = [...jobs].map((job) => report.jobs[job]).sort((a, b) => order(a) - order(b));
  return [
    ...new Map(sorted.map((job) => [job.commit ? shortCommit(job.commit) : job.job_id, job.began])),
  ].reverse();
}

function sideInputs(texts, choices) {
  const typed = (name) => document.getElementById(`side-${name}`)?.value.trim();
  const apply = () => change({ before: typed("before"), after: typed("after") });
  const input = (name, n) => {
    // The screen is drawn anew, so the focus must first arrive where it is going.
    const onchange = ({ target }) => (target === document.activeElement ? apply() : setTimeout(apply));
    const attributes = {
      id: `side-${name}`,
      list: "sides",
      value: texts[n],
      placeholder: "commit or dates",
      spellcheck: "false",
    };
    return html("label", {}, n ? "After" : "Before", html("input", { ...attributes, onchange }));
  };
  const options = choices
    .slice(0, 1000)
    .map(([value, time]) => html("option", { value }, time != null && minute(time)));
  return [["before", "after"].map(input), html("datalist", { id: "sides" }, options)];
}
