// The screen of one series: its chart, the chosen point, and what is known of the whole.

import { address, eventAddress, seriesAddress, view } from "./address.js";
import { Chart, CIRCLE, chooseRun, DIAMOND } from "./chart.js";
import { asOptions, choice, chosenOption, controls, neighbours } from "./controls.js";
import { jobAt, loadDetails, ownValue, report } from "./data.js";
import { aside, dim, factList, heading, html, notice, section } from "./elements.js";
import { changeInWords, longList } from "./lists.js";
import { overviewScreen } from "./overview.js";
import { COLOURS, CROSS, key, legend } from "./plot.js";
import { pointDetails } from "./point.js";
import { scope } from "./scope.js";
import { tableOrder } from "./table.js";
import { minute } from "./times.js";
import {
  byName,
  count,
  joined,
  labelAt,
  number,
  reading,
  seriesName,
  withCode,
  withUnit,
} from "./wording.js";

const CHART_KEYS =
  "Drag to narrow · ← → step through points · Page Up and Page Down jump to marked ones · + − zoom";
const X_AXES = { time: "time (UTC)", runs: "runs" };

export async function seriesScreen() {
  const series = report.byId.get(view.get("series"));
  if (!series) return [notice("The series in this link is not in this report."), overviewScreen()];
  const details = await loadDetails(series);
  const [first, last] = view.get("runs")?.split("-").map(Number) ?? [];
  const points = scope
    .positions(series)
    .flatMap((at) => (at + 1 < first || at + 1 > last ? [] : details.points[at]));
  const job = view.get("job");
  const selected = job === null ? points.at(-1) : details.points.find((point) => point.job.job_id === job);
  const everything = html.a(
    { href: address({ from: null, to: null, where: null, runs: null }) },
    "Show all its runs",
  );
  const panel = selected ? pointDetails(series, selected, details.advice) : aside("No run is chosen.");
  return [
    heading(seriesName(series), neighbours(tableOrder(), series, "series", seriesAddress)),
    aside(
      joined([
        series.settings !== series.label && series.settings,
        series.shownUnit !== "x" && series.shownUnit,
        series.direction && `${series.direction} is better`,
      ]),
    ),
    job !== null && !selected && notice(`This series has no run of job ${job} in this report.`),
    !points.length && notice("None of its runs meets the dates and the filters. ", everything),
    points.length > 0 &&
      selected &&
      !points.includes(selected) &&
      aside("The chosen run is out of view. ", everything),
    points.length > 0 && seriesFigure(series, details.threshold, points, selected),
    html.div(
      { class: "columns" },
      html.section({ class: "card", id: "point" }, panel),
      html.div(
        changeList(series, details),
        section("Whole history", seriesFacts(series, details)),
        markedLists(series, details, points),
      ),
    ),
  ];
}

/** For each field of the points' jobs and settings, the points by its value. The most telling come first. */
function colourFields(series, points) {
  const switched = series.variants.length > 1;
  const fields = new Map(
    points.map((one) => [
      one,
      { ...(switched && { settings: labelAt(series, one.position) }), ...one.job.fields },
    ]),
  );
  const names = new Set([...fields.values()].flatMap(Object.keys));
  const found = [...names].map((name) => ({
    name,
    groups: Map.groupBy(points, (one) => ownValue(fields.get(one), name)),
  }));
  // A field that never varies, or hardly repeats, tells little.
  const dullness = ({ groups: { size } }) =>
    size > Math.max(COLOURS, points.length / 2) ? 2 : Number(size === 1);
  return new Map(found.sort((a, b) => dullness(a) - dullness(b)).map(({ name, groups }) => [name, groups]));
}

/** The commonest values get a colour each, and the rest share grey. */
function colourGroups(byValue) {
  const groups = [...byValue].map(([name, points]) => ({ name, points }));
  const named = groups.filter((group) => group.name).sort((a, b) => b.points.length - a.points.length);
  const own = named.slice(0, COLOURS).sort((a, b) => byName(a.name, b.name));
  const rest = groups.filter((group) => !own.includes(group));
  const name = named.length > COLOURS ? count(rest.length, "other") : "not stated";
  const grey = { name, colour: "colour-rest", points: rest.flatMap((group) => group.points) };
  return [...own.map((group, n) => ({ ...group, colour: `colour-${n}` })), ...(rest.length ? [grey] : [])];
}

function seriesFigure(/** @type {Series} */ series, threshold, points, selected) {
  const byField = colourFields(series, points);
  const fields = asOptions(byField.keys());
  const button = (label, text, onclick) => html.button({ "aria-label": label, title: label, onclick }, text);
  const groups = byField.size
    ? colourGroups(byField.get(chosenOption("colour", fields)))
    : [{ name: "", colour: "colour-0", points }];
  const chart = new Chart(series, threshold, points, selected, groups);
  const any = (test) => points.some(test);
  const buttons = html.div(
    { class: "buttons" },
    button("Previous point", "‹", () => chart.move(-1)),
    button("Next point", "›", () => chart.move(1)),
    button("Zoom out", "−", () => chart.zoom(2)),
    button("Zoom in on the chosen point", "+", () => chart.zoom(1 / 2)),
  );
  const keys = [
    ...groups.map(
      ({ name, colour, points }) =>
        name && [key("dots", "M8 7h0", colour), name, dim(`\xa0(${number(points.length)})`)],
    ),
    series.band?.some(([, , half]) => half) && [key("band", "M0 2h16v10H0z"), "noise band"],
    series.changes.length > 0 && [key("shift", "M8 0v14"), "change, shaded where it may lie"],
    threshold && [key("threshold", "M0 7h16"), threshold.label],
    any((point) => point.why) && [key("suspicious", `M8 7${CIRCLE}`), "suspicious"],
    any((point) => point.failed) && [key("failed", `M8 7${CROSS}`), "failed"],
    any((point) => point.reruns.length) && [key("rerun", `M-7 7${DIAMOND}`), "re-run locally"],
  ];
  return html.figure(
    { class: "card" },
    controls(
      series.timed && choice("X axis", "axis", X_AXES),
      choice("Colour by", "colour", fields),
      buttons,
    ),
    chart.node,
    legend(keys),
    html.p({ class: "keys dim" }, CHART_KEYS),
  );
}

function seriesFacts(series, { facts, threshold }) {
  const advice = threshold?.note && [
    threshold.label,
    html.span(`${withUnit(threshold.value, series.unit, 12)}, `, withCode(threshold.note)),
  ];
  return factList([...facts, advice]);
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

function changeList(series, { changeFacts }) {
  const changes = scope.changesOf(series).reverse();
  const item = (change) => {
    const { kind, sizeInFull, event, at } = change;
    const together =
      event?.changes.length > 1 &&
      html.a({ href: eventAddress(event) }, `Event ${event.number}: ${event.title}`);
    return html.li(
      { class: "change-item" },
      html.h3(html.span({ class: kind }, `${kind} ${sizeInFull}`), pointLink(series, at)),
      aside(change.ofStatuses ? change.note : changeInWords(change)),
      factList([
        ...(event?.reruns ?? []),
        ...changeFacts[series.changes.indexOf(change)],
        ["part of", together],
      ]),
    );
  };
  const hidden = series.changes.length - changes.length;
  return (
    series.changes.length > 0 &&
    section(
      "Changes",
      longList("changes", 3, changes, item),
      hidden > 0 && aside(`${count(hidden, "change")} out of view.`),
    )
  );
}

function markedLists(series, details, points) {
  const list = (title, items, draw) => {
    const row = (item) => html.li({ class: "marked" }, draw(item));
    return (
      items.length > 0 &&
      section([title, " ", dim(number(items.flat().length))], longList(title, 5, items, row))
    );
  };
  const inView = new Set(points);
  const suspicious = details.suspicious
    .map(([at]) => details.points[at])
    .filter((point) => inView.has(point));
  const failures = [
    ...Map.groupBy(
      points.filter((point) => point.failed),
      (point) => point.status,
    ).values(),
  ];
  const failureGroup = (own) => {
    const ends = [...new Set([own[0], own.at(-1)])].map(({ position }, n) => [
      n > 0 && " to ",
      pointLink(series, position),
    ]);
    return [html.span({ class: "bad" }, own[0].status), html.span(`${count(own.length, "run")}, `, ends)];
  };
  return [
    list(
      "Failed runs",
      failures.sort((a, b) => b.length - a.length),
      failureGroup,
    ),
    list("Suspicious runs", suspicious, ({ position, value, why }) => [
      pointLink(series, position),
      html.span(reading(value, series), " ", dim(why)),
    ]),
    list("Local re-runs", points.filter((point) => point.reruns.length).reverse(), ({ position, reruns }) => [
      pointLink(series, position),
      reruns.map((rerun) => rerun.verdict).join(", "),
    ]),
  ];
}
