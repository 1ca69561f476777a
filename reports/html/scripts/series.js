// The screen of one series: its chart, the chosen point, and what is known of the whole.

import { address, eventAddress, seriesAddress, view } from "./address.js";
import { chooseRun, seriesChart } from "./chart.js";
import { asOptions, choice, chosenOption, controls, neighbours } from "./controls.js";
import { jobAt, loadDetails, ownValue, report } from "./data.js";
import { aside, dim, factList, heading, html, notice, section } from "./elements.js";
import { changeInWords, longList } from "./lists.js";
import { overviewScreen } from "./overview.js";
import { COLOURS, key, legend } from "./plot.js";
import { pointDetails } from "./point.js";
import { scope } from "./scope.js";
import { tableOrder } from "./table.js";
import { minute } from "./times.js";
import { byName, count, joined, labelAt, number, reading, seriesName } from "./wording.js";

const CHART_KEYS =
  "Drag to narrow · ← → step through points · Page Up, Page Down jump to marked ones · + − zoom";
const X_AXES = { time: "time (UTC)", runs: "runs" };

export async function seriesScreen() {
  const series = report.byId.get(view.get("series"));
  if (!series) return [notice("The series in this link is not in this report."), overviewScreen()];
  const details = await loadDetails(series);
  const [first, last] = view.get("runs")?.split("-").map(Number) ?? [];
  const positions = scope.positions(series).filter((at) => !(at + 1 < first || at + 1 > last));
  const [points, job] = [positions.map((at) => details.points[at]), view.get("job")];
  const selected = job === null ? points.at(-1) : details.points.find((point) => point.job.job_id === job);
  const everything = html.a(
    { href: address({ from: null, to: null, where: null, runs: null }) },
    "Show all its runs",
  );
  const panel = selected ? pointDetails(series, selected, details.advice) : aside("No run is chosen.");
  const { settings, label, shownUnit, direction } = series;
  const about = [
    settings !== label && settings,
    shownUnit !== "x" && shownUnit,
    direction && `${direction} is better`,
  ];
  const whole = [changeList(series, details), section("Whole history", factList(details.facts))];
  return [
    heading(seriesName(series), neighbours(tableOrder(), series, "series", seriesAddress)),
    aside(joined(about)),
    job !== null && !selected && notice(`This series has no run of job ${job} in this report.`),
    selected && !points.includes(selected) && aside("The chosen run is out of view. ", everything),
    points.length
      ? seriesFigure(series, details.threshold, points, selected)
      : notice(["None of its runs meets the dates and the filters. ", everything]),
    html.div(
      { class: "columns" },
      html.section({ class: "card", id: "point" }, panel),
      html.div(whole, markedLists(series, details, points)),
    ),
  ];
}

/** The fields that can colour the points, the most telling first, and the chosen one's `keys` and `colourOf`. */
function colouring(/** @type {Series} */ series, points) {
  const fieldOf = (name) => (point) =>
    name === "settings" ? labelAt(series, point.position) : ownValue(point.job.fields, name);
  const names = new Set(series.variants.length > 1 ? ["settings"] : []);
  for (const { job } of points) for (const name of Object.keys(job.fields)) names.add(name);
  // A field that never varies, or hardly repeats, tells little.
  const dullness = (name, { size } = new Set(points.map(fieldOf(name)))) =>
    size > Math.max(COLOURS, points.length / 2) ? 2 : Number(size === 1);
  const fields = asOptions([...names].sort((a, b) => dullness(a) - dullness(b)));
  const chosen = fieldOf(chosenOption("colour", fields));
  // The commonest values get a colour each, and the rest share grey.
  const named = [...Map.groupBy(points.filter(chosen), chosen)].sort(([, a], [, b]) => b.length - a.length);
  const own = named.slice(0, COLOURS).sort(([a], [b]) => byName(a, b));
  const colours = new Map(own.map(([name], n) => [name, `colour-${n}`]));
  const colourOf = (point) => colours.get(chosen(point)) ?? (own.length ? "colour-rest" : "colour-0");
  const keys = own.map(([name, { length }]) => [key("dots", colours.get(name)), name, dim(` (${length})`)]);
  const rest = points.some((point) => colourOf(point) === "colour-rest");
  return { fields, colourOf, keys: [...keys, rest && [key("dots", "colour-rest"), "others, or not stated"]] };
}

function seriesFigure(/** @type {Series} */ series, threshold, points, selected) {
  const { fields, colourOf, keys } = colouring(series, points);
  const [chart, buttons] = seriesChart(series, threshold, points, selected, colourOf);
  const marks = [
    series.band?.some(([, , half]) => half) && [key("band"), "noise band"],
    series.changes.length > 0 && [key("shift"), "change, shaded where it may lie"],
    threshold && [key("threshold"), threshold.label],
    ...["suspicious", "failed"].map((kind) => points.some((point) => point[kind]) && [key(kind), kind]),
    points.some((point) => point.reruns.length) && [key("rerun"), "re-run locally"],
  ];
  const choices = [series.timed && choice("X axis", "axis", X_AXES), choice("Colour by", "colour", fields)];
  const help = html.p({ class: "keys dim" }, CHART_KEYS);
  return html.figure({ class: "card" }, controls(choices, buttons), chart, legend([...keys, ...marks]), help);
}

function pointLink(series, position) {
  const name = series.timed ? minute(series.times[position]) : `run ${number(position + 1)}`;
  const job = jobAt(series, position);
  const onclick = (event) => {
    event.preventDefault();
    chooseRun(job, true);
  };
  return html.a({ href: address({ job: job.job_id }), onclick }, name);
}

function changeList(/** @type {Series} */ series, { changeFacts }) {
  if (!series.changes.length) return null;
  const item = (/** @type {Change} */ change) => {
    const { kind, sizeInFull, event, at } = change;
    const others = event?.changes.length > 1 && html.a({ href: eventAddress(event) }, event.title);
    return html.li(
      { class: "change-item" },
      html.h3(html.span({ class: kind }, `${kind} ${sizeInFull}`), pointLink(series, at)),
      aside(change.ofStatuses ? change.note : changeInWords(change)),
      factList([
        ...(event?.reruns ?? []),
        ...changeFacts[series.changes.indexOf(change)],
        ["part of", others],
      ]),
    );
  };
  const changes = scope.changesOf(series).reverse();
  const hidden = series.changes.length - changes.length;
  const note = hidden > 0 && aside(`${count(hidden, "change")} out of view.`);
  return section("Changes", longList("changes", 3, changes, item), note);
}

function markedLists(/** @type {Series} */ series, details, points) {
  const list = (title, runs, wordsOf) => {
    const row = (point) => html.li({ class: "marked" }, pointLink(series, point.position), wordsOf(point));
    return runs.length > 0 && section([title, " ", dim(number(runs.length))], longList(title, 5, runs, row));
  };
  const newest = (test) => points.filter(test).reverse();
  const [failed, rerun] = [newest((point) => point.failed), newest((point) => point.reruns.length)];
  const inView = new Set(points);
  const worst = details.suspicious.map(([at]) => details.points[at]).filter((point) => inView.has(point));
  return [
    list("Failed runs", failed, ({ status }) => html.span({ class: "bad" }, status)),
    list("Suspicious runs", worst, ({ value, suspicious }) =>
      html.span(reading(value, series), " ", dim(suspicious)),
    ),
    list("Local re-runs", rerun, ({ reruns }) => reruns.map((one) => one.verdict).join(", ")),
  ];
}
