// Series against time. Each run is coloured by how far it is from a level, so what moved together lines up.

const MOST_ROWS = 700;
const NAMED_ROW = 18;
const MOST_NAMED_ROWS = 60;
const HEAT_STEPS = [1, 2, 5, 10, 25];
const baselines = () => [
  ["first", scope.event ? "its level before the event" : "its first level in view"],
  ["previous", "its previous level"],
];

/** The name of a CSS colour. A series with no better direction counts a rise as worse. */
function heatColour(series, position, level) {
  if (failedAt(series, position)) return "heat-failed";
  const value = series.values[position];
  if (value == null || value === level) return "heat-0";
  const rise = level ? 100 * (ratioTo(level, value) - 1) : value * Infinity;
  const step = HEAT_STEPS.findLastIndex((least) => Math.abs(rise) >= least) + 1;
  return step
    ? `heat-${rise > 0 === (series.direction === "higher") ? "better" : "worse"}-${step}`
    : "heat-0";
}

/** Makes the function that gives the level for each position. */
function heatLevels(series, baseline) {
  const first = baseline === "first" ? startingLevel(series) : levelAt(series, 0);
  const changes = baseline === "first" ? [] : series.changes.filter((change) => !change.ofStatuses);
  return (position) => changes.findLast(({ at }) => at <= position)?.before ?? first;
}

function heatmapScreen() {
  const chosen = changedFirst();
  const timed = chosen.some((series) => series.timed);
  const rows = chosen.filter((series) => series.timed === timed).slice(0, MOST_ROWS);
  if (!rows.length) return nothingInView();
  const swatch = (colour, text) => {
    const patch = html("i");
    patch.style.color = `var(--${colour})`;
    return html("span", { class: "swatch" }, patch, text);
  };
  const steps = (side) => HEAT_STEPS.map((least, n) => swatch(`heat-${side}-${n + 1}`, `${least}%`));
  const keys = [
    ["better ", steps("better").reverse(), swatch("heat-0", "0"), steps("worse"), " worse"],
    rows.some((series) => series.failures.length) && swatch("heat-failed", "failed"),
  ];
  const part = rows.length < chosen.length ? `${number(rows.length)} of ` : "";
  return [
    html("h1", {}, "Heat map", scope.event && ` of event ${scope.event.number}`),
    aside(
      `${part}${countSeries(chosen.length)}, in the order of their worst events. Choose a run to open it${timed ? ", or drag to narrow the dates" : ""}.`,
    ),
    html(
      "figure",
      { class: "card" },
      controls(choice("Each run against", "against", baselines())),
      legend(keys),
      chartBox({ class: "heatmap" }, (node, width) => drawHeatmap(node, width, rows, timed)),
    ),
  ];
}

/** A run's colour lasts until the next run, but a long silence stays blank. Like neighbours make one cell. */
function heatCells(series, x, baseline) {
  const positions = scope.positions(series);
  const places = positions.map(x);
  const pauses = new Float64Array(places.slice(1).map((place, n) => place - places[n])).sort();
  const usual = Math.max(pauses[Math.floor(0.75 * (pauses.length - 1))] ?? 0, 3);
  const levelOf = heatLevels(series, baseline);
  const cells = [];
  positions.forEach((at, n) => {
    const [colour, from, last] = [heatColour(series, at, levelOf(at)), places[n], cells.at(-1)];
    const to = Math.min(places[n + 1] ?? from + usual, from + 4 * usual);
    if (last?.colour === colour && last.to === from) last.to = to;
    else cells.push({ colour, from, to });
  });
  return cells;
}

function drawHeatmap(node, width, rows, timed) {
  const named = rows.length <= MOST_NAMED_ROWS;
  const rowHeight = named ? NAMED_ROW : Math.max(Math.floor(MOST_ROWS / rows.length), 1);
  const [, longest] = extent(rows.map((series) => plainName(series).length));
  const left = named ? Math.min(0.42 * width, LETTER_WIDTH * longest) : 66;
  const range = timed ? scope.span(rows) : [1, extent(rows.map((series) => series.length))[1]];
  const plot = new Plot(node, { width, height: rows.length * rowHeight + 30, left, top: 4, range, timed });
  const baseline = chosenOption("against", baselines());
  const placer = (series) => (at) => plot.x(timed ? series.at[at] : at + 1);
  const density = devicePixelRatio;
  const pixel = (at) => Math.round(at * density);
  const canvas = html("canvas", { width: pixel(width), height: pixel(plot.height) });
  const pen = canvas.getContext("2d");
  const colours = new Map();
  const style = getComputedStyle(node);
  const paint = (name) =>
    colours.get(name) ?? colours.set(name, style.getPropertyValue(`--${name}`)).get(name);
  rows.forEach((series, row) => {
    const [top, bottom] = [plot.top + row * rowHeight, plot.top + (row + 1) * rowHeight - named].map(pixel);
    for (const { colour, from, to } of heatCells(series, placer(series), baseline)) {
      pen.fillStyle = paint(colour);
      pen.fillRect(
        pixel(from),
        top,
        Math.max(pixel(Math.min(to, plot.right)) - pixel(from), 1),
        bottom - top,
      );
    }
  });
  plot.draw([], null, named ? rowNames(rows, plot) : eventNames(rows, rowHeight, plot));
  node.prepend(canvas);
  plot.listen((across, down) => {
    const row = Math.floor((down - plot.top) / rowHeight);
    const series = rows[row];
    if (!series) return null;
    const [x, positions] = [placer(series), scope.positions(series)];
    const at = positions.findLast((position) => x(position) <= across) ?? positions[0];
    const [value, level] = [series.values[at], heatLevels(series, baseline)(at)];
    const figures = [
      reading(resultAt(series, at), series),
      level && value != null && signed(100 * (ratioTo(level, value) - 1)),
    ];
    const y = plot.top + row * rowHeight;
    return {
      ...{ x: across, y, tip: [plainName(series), joined(figures), runInWords(series, at)] },
      mark: svg("rect", { class: "ring", x: plot.left, y, width: plot.right - plot.left, height: rowHeight }),
      open: () => go(seriesAddress(series, at)),
    };
  });
}

/** A long name loses its middle, since its two ends tell it from the others. */
function rowNames(rows, { left, top }) {
  const oneMetric = rows.every((series) => series.metric === rows[0].metric);
  const room = Math.floor(left / 6.8);
  const short = (name) =>
    name.length > room ? `${name.slice(0, room / 2 - 1)}…${name.slice(-room / 2)}` : name;
  return rows.map((series, row) =>
    svg(
      "text",
      { class: "end", x: left, y: top + row * NAMED_ROW + 13 },
      short(plainName(oneMetric ? { ...series, metric: "" } : series)),
    ),
  );
}

/** Rows too thin to name are labelled by their event, or within one event by their kind of change. */
function eventNames(rows, rowHeight, { top, right }) {
  const nameOf = (series) => {
    if (scope.event)
      return (
        { regression: "regressed", improvement: "improved" }[changeIn(scope.event, series)?.kind] ?? "other"
      );
    const [worst] = extent(scope.changesOf(series).flatMap((change) => change.event?.number ?? []));
    return worst < Infinity ? `event ${worst}` : "no event";
  };
  return [...Map.groupBy(rows.keys(), (row) => nameOf(rows[row]))].map(([name, own]) => {
    const y = top + own[0] * rowHeight;
    return (
      own.length * rowHeight >= 13 && [
        svg("path", { class: "grid", d: `M0 ${y}H${right}` }),
        svg("text", { x: 0, y: y + 12 }, name),
      ]
    );
  });
}
