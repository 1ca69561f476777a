// The chosen point of a series: its job, its source line, and how to run it again.

import { variantAt } from "./data.js";
import { aside, copyable, dim, factList, html, isWebAddress, link } from "./elements.js";
import { minute } from "./times.js";
import { joined, number, reading, shellWord, withUnit } from "./wording.js";

function reproduceCommand({ command, job: { job_id } }) {
  const job = shellWord(job_id);
  // An id that begins with a dash must not be read as an option.
  if (job_id.startsWith("-")) return `${command.replace(" JOB", "")} -- ${job}`;
  return command.replace("JOB", () => job);
}

export function pointDetails(/** @type {Series} */ series, point, advice) {
  const { job, position, value, status, samples, change } = point;
  const time = series.times[position];
  const late = series.timed && series.at[position] < time && ", drawn at its commit's place";
  const exact = (result) => (typeof result === "string" ? result : withUnit(result, series.unit, 10));
  const source = dim(job.files ? `in ${job.files}` : "in the job's log");
  const rerun = ({ verdict, tone, reason, facts }) => {
    return [html.h3("Local re-run: ", html.span({ class: tone }, verdict)), html.p(reason), factList(facts)];
  };
  return [
    html.h2(`Run ${number(position + 1)} of ${number(series.length)}`),
    html.p({ class: `reading ${point.failed ? "bad" : ""}` }, reading(value ?? status, series, 10)),
    point.suspicious && html.p({ class: "bad" }, `Suspicious: ${point.suspicious}`),
    change && html.p({ class: change.kind }, `Likeliest first run after a change of ${change.sizeInFull}`),
    factList([
      ["status", value !== null && status],
      ["samples", samples > 1 && `${number(samples)}, from ${exact(point.least)} to ${exact(point.most)}`],
      ["time", Number.isFinite(time) && html.span(`${minute(time)} UTC`, late)],
      ["job", html.span(job.job_id, isWebAddress(job.url) && [" · ", link(job.url, "open its log")])],
      ["commit", job.commit && html.code(job.commit)],
      ...Object.entries({ ...job.fields, ...variantAt(series, position).fields }),
    ]),
    point.text && [html.h3(joined(["Source line", point.line], " "), source), html.pre(point.text)],
    point.command ? copyable("Re-run it", reproduceCommand(point)) : aside(advice),
    point.reruns.toReversed().map(rerun),
  ];
}
