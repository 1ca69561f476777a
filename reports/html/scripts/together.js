// Several series on one time axis: an event's, those that were ticked, or all that are in view.

import { address, eventAddress, screenAddress, seriesAddress } from "./address.js";
import { choice, chosenOption, controls, neighbours } from "./controls.js";
import { changeIn } from "./data.js";
import { aside, dim, factList, heading, html, notice, section } from "./elements.js";
import { linesChart } from "./lines.js";
import { changeFinding, cut, finding, longList, mainChange, nothingInView, worstFirst } from "./lists.js";
import { clamp } from "./numbers.js";
import { COLOURS, CROSS, key, legend, lineKey } from "./plot.js";
import { scope, startingLevel } from "./scope.js";
import { datesOf } from "./times.js";
import { countSeries, eventTime, fieldsInWords, joined, plainName } from "./wording.js";

const MOST_LINES = 150;
const FIRST_PANELS = 8;
const RUNS_AROUND_AN_EVENT = 6;
const LAYOUTS = { overlay: "overlaid", stack: "stacked" };
const Y_AXES = { change: "change from level", value: "values" };
const EVENT_COLOURS = { regression: "bad", improvement: "good" };

export function togetherScreen() {
  const { event } = scope;
  const chosen = scope.chosen();
  const stacked = chosenOption("layout", LAYOUTS) === "stack";
  const timed = chosen.some((series) => series.timed);
  const placed = chosen.filter((series) => series.timed === timed);
  const lines = placed.slice(0, MOST_LINES).map((series, n) => {
    const change = changeIn(event, series);
    const own = { colour: `colour-${n % COLOURS}`, dashed: n >= COLOURS };
    const shared = { colour: (!stacked && EVENT_COLOURS[change?.kind]) || "colour-0" };
    return {
      series,
      change,
      level: startingLevel(series),
      ...(stacked || placed.length > 2 * COLOURS ? shared : own),
    };
  });
  const item = (line) => {
    const [{ series }, mark] = [line, !stacked && lineKey(line)];
    const main = line.change ?? mainChange(series);
    return main ? changeFinding(main, mark) : finding({ series, mark, note: series.verdict });
  };
  const ticking = html.a({ href: screenAddress("table") }, "Series");
  return [
    event ? eventHeading(event) : html.h1(`${countSeries(chosen.length)} together`),
    !event &&
      !scope.picked.length &&
      aside("Narrow them with the search and the filters, or tick some under ", ticking, "."),
    lines.length ? togetherFigure(lines, stacked) : nothingInView(),
    placed.length > MOST_LINES &&
      aside(`Only the first ${MOST_LINES} are drawn, those that changed first. The heat map holds more.`),
    placed.length < chosen.length &&
      aside(`Not drawn: ${countSeries(chosen.length - placed.length)} whose runs have no times.`),
    lines.length > 0 &&
      section(
        event ? "Its series, worst first" : "The series, each with its main change",
        longList("lines", 2 * COLOURS, lines, item),
      ),
  ];
}

function eventHeading(/** @type {ChangeEvent} */ event) {
  const { lead, commits } = event;
  const events = scope.events().map((one) => one.event);
  const around = [lead.range[0] - RUNS_AROUND_AN_EVENT, lead.range[1] + RUNS_AROUND_AN_EVENT];
  const dates =
    lead.series.timed &&
    datesOf([0, 1].map((end) => lead.series.at[clamp(around[end], 0, lead.series.length - 1)]));
  const actions = [
    dates && html.a({ href: address(dates), id: "around" }, "Narrow the dates to it"),
    commits.every(Boolean) &&
      commits[0] !== commits[1] &&
      html.a({ href: eventAddress(event, "compare") }, "Compare its commits"),
    lead.series.variants.some(({ fields }) => fieldsInWords(fields)) &&
      html.a({ href: eventAddress(event, "sweep") }, "Plot it against a label"),
  ];
  return [
    heading(`Event ${event.number}: ${event.title}`, neighbours(events, event, "events", eventAddress)),
    factList([["when", eventTime(event)], ...event.reruns, ...event.facts]),
    html.p({ class: "actions" }, actions),
    !scope.holds(lead.time) && notice("This event lies outside the dates."),
  ];
}

function togetherFigure(lines, stacked) {
  const { event } = scope;
  const relative = chosenOption("y", Y_AXES) === "change";
  const x = scope.axis(lines.map((line) => line.series));
  const drawn = lines.filter(({ series, level }) => !relative || level || !series.band?.length);
  // Values share an axis only where they share a metric and a unit.
  const titleOf = ({ series }) => (relative ? "" : joined([series.metric, series.shownUnit], ", "));
  const panels = [
    ...Map.groupBy(drawn, (line) =>
      stacked ? line : !relative && titleOf(line) + line.series.unit,
    ).values(),
  ];
  const [shown, more] = cut("panels", FIRST_PANELS, panels);
  const panel = (own) => {
    const [{ series }] = own;
    const ofSeries = worstFirst(series.changes).map((change) => ({
      change,
      text: (!event || change.event === event) && change.size,
    }));
    const shifts = stacked ? ofSeries : event ? [{ change: event.lead, text: `event ${event.number}` }] : [];
    const height = stacked ? 140 : panels.length > 1 ? 240 : 380;
    const title = stacked
      ? [html.a({ href: seriesAddress(series) }, plainName(series)), dim(!relative && series.shownUnit)]
      : titleOf(own[0]);
    // Stacked charts share their left edge, so that their times line up.
    return [
      title && html.h3(title),
      linesChart(own, { relative, x, height, shifts, left: panels.length > 1 ? 72 : undefined }),
    ];
  };
  const colours = new Set(drawn.map((line) => line.colour));
  const keys = [
    colours.has("bad") && [lineKey({ colour: "bad" }), "regressed"],
    colours.has("good") && [lineKey({ colour: "good" }), "improved"],
    lines.some(({ series }) => series.failures.length) && [key("failed", `M8 7${CROSS}`), "failed"],
    relative && dim(`0 is each series' level ${event ? "before the event" : "at its first run in view"}`),
    drawn.length < lines.length &&
      dim(`${countSeries(lines.length - drawn.length)} with a level of zero can only be drawn as values`),
    x.time && dim("Drag to narrow the dates"),
  ];
  const choices = controls(choice("Series", "layout", LAYOUTS), choice("Y axis", "y", Y_AXES));
  return html.figure({ class: "card" }, choices, shown.map(panel), more, legend(keys));
}
