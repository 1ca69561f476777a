// Several series on one time axis: an event's, those that were ticked, or all that are in view.

import { address, eventAddress, seriesAddress } from "./address.js";
import { choice, chosenOption, controls, neighbours } from "./controls.js";
import { changeIn } from "./data.js";
import { aside, dim, factList, heading, html, notice, section } from "./elements.js";
import { linesChart } from "./lines.js";
import { changeFinding, cut, finding, longList, mainChange, nothingInView, worstFirst } from "./lists.js";
import { clamp } from "./numbers.js";
import { COLOURS, key, legend, lineKey } from "./plot.js";
import { scope, startingLevel } from "./scope.js";
import { datesOf } from "./times.js";
import { countSeries, eventTime, fieldsInWords, joined, plainName } from "./wording.js";

const MOST_LINES = 150;
const FIRST_PANELS = 8;
const RUNS_AROUND_AN_EVENT = 6;
const LAYOUTS = { overlay: "overlaid", stack: "stacked" };
const Y_AXES = { change: "% change", value: "values" };
const EVENT_COLOURS = { regression: "bad", improvement: "good" };

export function togetherScreen() {
  const { event } = scope;
  const [chosen, placed] = scope.onOneAxis();
  const stacked = chosenOption("layout", LAYOUTS) === "stack";
  const lines = placed.slice(0, MOST_LINES).map((series, n) => {
    const change = changeIn(event, series);
    const own = { colour: `colour-${n % COLOURS}`, dashed: n >= COLOURS };
    const shared = { colour: (!stacked && EVENT_COLOURS[change?.kind]) || "colour-0" };
    const style = stacked || placed.length > 2 * COLOURS ? shared : own;
    return { series, change, level: startingLevel(series), ...style };
  });
  const item = (line) => {
    const [{ series }, mark] = [line, !stacked && lineKey(line)];
    const main = line.change ?? mainChange(series);
    return main ? changeFinding(main, mark) : finding({ series, mark, note: series.verdict });
  };
  const advice =
    !event && !scope.picked.length && aside("Search or filter to narrow them, or tick some under Series.");
  const title = event ? eventHeading(event) : html.h1(`${countSeries(chosen.length)} together`);
  if (!lines.length) return [title, nothingInView()];
  const list = longList("lines", 2 * COLOURS, lines, item);
  return [
    title,
    advice,
    togetherFigure(lines, stacked),
    placed.length > MOST_LINES && aside(`Only the first ${MOST_LINES} are drawn. The heat map holds more.`),
    placed.length < chosen.length &&
      aside(`Not drawn: ${chosen.length - placed.length} whose runs have no times.`),
    section(event ? "Its series, worst first" : "The series, each with its main change", list),
  ];
}

function eventHeading(/** @type {ChangeEvent} */ event) {
  const { lead, commits } = event;
  const events = scope.events().map((one) => one.event);
  const { at, timed, variants } = lead.series;
  const around = [lead.range[0] - RUNS_AROUND_AN_EVENT, lead.range[1] + RUNS_AROUND_AN_EVENT];
  const dates = timed && datesOf(around.map((n) => at[clamp(n, 0, at.length - 1)]));
  const to = (screen, text) => html.a({ href: eventAddress(event, screen) }, text);
  const actions = [
    dates && html.a({ href: address(dates), id: "around" }, "Narrow the dates to it"),
    commits.every(Boolean) && commits[0] !== commits[1] && to("compare", "Compare its commits"),
    variants.some(({ fields }) => fieldsInWords(fields)) && to("sweep", "Plot it against a label"),
  ];
  return [
    heading(event.title, neighbours(events, event, "events", eventAddress)),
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
  const panelOf = (line) => (stacked ? line : !relative && titleOf(line) + line.series.unit);
  const panels = [...Map.groupBy(drawn, panelOf).values()];
  const [shown, more] = cut("panels", FIRST_PANELS, panels);
  const textOf = (one) => (stacked ? (!event || one.event === event) && one.size : `event ${event.number}`);
  const height = stacked ? 140 : panels.length > 1 ? 240 : 380;
  // Several charts share their left edge, so that their times line up.
  const left = panels.length > 1 ? 72 : undefined;
  const panel = (own) => {
    const [{ series }] = own;
    const changes = stacked ? worstFirst(series.changes) : event ? [event.lead] : [];
    const name = html.a({ href: seriesAddress(series) }, plainName(series));
    const title = stacked ? [name, dim(!relative && series.shownUnit)] : titleOf(own[0]);
    return [title && html.h3(title), linesChart(own, { relative, x, height, changes, textOf, left })];
  };
  const colours = new Set(drawn.map((line) => line.colour));
  const keys = [
    colours.has("bad") && [lineKey({ colour: "bad" }), "regressed"],
    colours.has("good") && [lineKey({ colour: "good" }), "improved"],
    lines.some(({ series }) => series.failures.length) && [key("failed"), "failed"],
    relative && dim(`0 is each series' level ${event ? "before the event" : "at its first run in view"}`),
    drawn.length < lines.length &&
      dim(`${countSeries(lines.length - drawn.length)} with a level of zero can only be drawn as values`),
    x.time && dim("Drag to narrow the dates"),
  ];
  const choices = controls(choice("Series", "layout", LAYOUTS), choice("Y axis", "y", Y_AXES));
  return html.figure({ class: "card" }, choices, shown.map(panel), more, legend(keys));
}
