// Several series on one time axis: an event's, those that were ticked, or all that are in view.

const MOST_LINES = 150;
const FIRST_PANELS = 8;
const RUNS_AROUND_AN_EVENT = 6;
const LAYOUTS = [
  ["overlay", "overlaid"],
  ["stack", "stacked"],
];
const Y_AXES = [
  ["change", "change from level"],
  ["value", "values"],
];
const EVENT_COLOURS = { regression: "stroke-bad", improvement: "stroke-good" };

const changeIn = (event, series) => series.changes.find((change) => event && change.event === event);

/** What a series is measured against: its level before the open event, else at its first run in view. */
function startingLevel(series) {
  const change = changeIn(scope.event, series);
  return change && !change.ofStatuses ? change.before : levelAt(series, scope.positions(series)[0]);
}

/** The series to chart, with those that changed first: by their worst event, and their rank in it. */
function changedFirst() {
  const chosen = scope.chosen();
  if (scope.event || scope.picked.length) return chosen;
  const changed = scope.events().flatMap(([, changes]) => changes.map((change) => change.series));
  return [...new Set([...changed, ...chosen])];
}

function togetherScreen() {
  const { event } = scope;
  const chosen = changedFirst();
  const stacked = chosenOption("layout", LAYOUTS) === "stack";
  const timed = chosen.some((series) => series.timed);
  const placed = chosen.filter((series) => series.timed === timed);
  const lines = placed.slice(0, MOST_LINES).map((series, n) => {
    const change = changeIn(event, series);
    const colour = stacked
      ? "colour-0"
      : placed.length <= COLOURS
        ? `colour-${n}`
        : (EVENT_COLOURS[change?.kind] ?? "colour-0");
    return { series, change, level: startingLevel(series), colour };
  });
  const item = ({ series, change, colour }) => {
    const mark = !stacked && key(`line ${colour}`, "M1 7h14");
    const main = change ?? mainChange(series);
    return main ? changeFinding(main, mark) : finding({ series, mark, note: series.verdict });
  };
  return [
    event ? eventHeading(event) : html("h1", {}, `${countSeries(chosen.length)} together`),
    !event &&
      !scope.picked.length &&
      aside(
        "Narrow them with the search and the filters, or tick some under ",
        html("a", { href: screenAddress("table") }, "Series"),
        ".",
      ),
    !lines.length && nothingInView(),
    lines.length > 0 && togetherFigure(lines, stacked, timed),
    placed.length > MOST_LINES &&
      aside(`Only the first ${MOST_LINES} are drawn, those that changed first. The heat map holds more.`),
    placed.length < chosen.length &&
      aside(`Not drawn: ${countSeries(chosen.length - placed.length)} whose runs have no times.`),
    lines.length > 0 &&
      section(
        event ? "Its series, worst first" : "The series, each with its main change",
        longList("lines", 12, lines, item),
      ),
  ];
}

function eventHeading(event) {
  const { lead, commits } = event;
  const events = scope.events().map(([one]) => one);
  const compare = commits.every(Boolean) && commits[0] !== commits[1];
  const around = [lead.range[0] - RUNS_AROUND_AN_EVENT, lead.range[1] + RUNS_AROUND_AN_EVENT];
  const dates =
    lead.series.timed && datesOf(around.map((at) => lead.series.at[clamp(at, 0, lead.series.length - 1)]));
  return [
    html(
      "div",
      { class: "heading" },
      html("h1", {}, `Event ${event.number}: ${event.title}`),
      neighbours(events, event, "events", eventAddress),
    ),
    factList([["when", eventTime(event)], ...event.facts]),
    html(
      "p",
      { class: "actions" },
      dates && html("a", { href: address(dates), id: "around" }, "Narrow the dates to it"),
      compare && html("a", { href: screenAddress("compare") }, "Compare its commits"),
      sweepAxes(sweepSteps(scope.chosen(), sweepSides())).length > 0 &&
        html("a", { href: screenAddress("sweep") }, "Plot it against a param"),
    ),
  ];
}

function togetherFigure(lines, stacked, timed) {
  const { event } = scope;
  const relative = chosenOption("y", Y_AXES) === "change";
  const all = lines.map((line) => line.series);
  const range = timed ? scope.span(all) : [1, extent(all.map((series) => series.length))[1]];
  const drawn = lines.filter(({ series, level }) => !relative || level || !series.band?.length);
  // Values share an axis only where they share a metric and a unit.
  const panelOf = ({ series }) =>
    stacked ? series.id : relative ? "" : joined([series.metric, series.shownUnit], ", ");
  const panels = [
    ...Map.groupBy(drawn, (line) => JSON.stringify([panelOf(line), !relative && line.series.unit])).values(),
  ];
  const [shown, more] = cut("panels", FIRST_PANELS, panels);
  const panel = (own) => {
    const [{ series }] = own;
    const ofEvent = event ? [[event.lead, `event ${event.number}`]] : [];
    const shifts = stacked
      ? series.changes.map((one) => [one, (!event || one.event === event) && one.size])
      : ofEvent;
    const height = stacked ? 140 : panels.length > 1 ? 240 : 380;
    const title = stacked
      ? [html("a", { href: seriesAddress(series) }, plainName(series)), dim(!relative && series.shownUnit)]
      : panelOf(own[0]);
    return [
      title && html("h3", {}, title),
      linesChart(own, relative, { range, timed, height, shifts, left: panels.length > 1 ? 60 : 0 }),
    ];
  };
  const colours = new Set(drawn.map((line) => line.colour));
  const keys = [
    colours.has("stroke-bad") && [key("line stroke-bad", "M1 7h14"), "regressed"],
    colours.has("stroke-good") && [key("line stroke-good", "M1 7h14"), "improved"],
    all.some((series) => series.failures.length) && [key("failed", `M8 7${CROSS}`), "failed"],
    relative &&
      dim(
        event
          ? "0 is each series' level before the event"
          : "0 is each series' level at its first run in view",
      ),
    drawn.length < lines.length &&
      dim(`${countSeries(lines.length - drawn.length)} with a level of zero can only be drawn as values`),
    timed && dim("Drag to narrow the dates"),
  ];
  return html(
    "figure",
    { class: "card" },
    controls(choice("Series", "layout", LAYOUTS), choice("Y axis", "y", Y_AXES)),
    shown.map(panel),
    more,
    legend(keys),
  );
}
