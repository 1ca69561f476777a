// The table of series.

const WORST_VERDICT_FIRST = [
  "failing",
  "flaky",
  "noisy",
  "bimodal",
  "stopped",
  "stepped",
  "drifting",
  "stable",
  "insufficient",
];

const lastInView = (series) => scope.positions(series).at(-1);

/** Regressions that stand come first, the largest first, and then the other changes, the newest first. */
function mostTellingFirst(changes) {
  const harm = ({ kind, undone, ofStatuses, pct }) =>
    kind !== "regression" || undone ? 0 : ofStatuses || pct === null ? Number.MAX_VALUE : Math.abs(pct);
  return changes.toReversed().sort((a, b) => harm(b) - harm(a));
}

const mainChange = (series) => mostTellingFirst(scope.changesOf(series))[0];

// A column sorts by `key`, largest first unless it is `rising`. Narrow windows drop those that are `spare`.
const COLUMNS = [
  { kind: "pick", draw: tickBox },
  {
    title: "Series",
    kind: "name",
    rising: true,
    key: (series) => `${series.model} ${series.metric} ${series.label}`,
    draw: (series) => html("a", { href: seriesAddress(series), class: "item" }, seriesName(series)),
  },
  { title: "History", kind: "history", draw: sparkline },
  {
    title: "Latest",
    kind: "number latest",
    key: (series) => resultAt(series, lastInView(series)),
    draw: (series, at = lastInView(series)) =>
      html("span", { class: failedAt(series, at) && "bad" }, reading(resultAt(series, at), series)),
  },
  {
    title: "Main change",
    kind: "number main-change",
    key: (series, main = mainChange(series)) => main && Math.abs(main.pct ?? Number.MAX_VALUE),
    draw: (series, main = mainChange(series)) =>
      main &&
      html(
        "span",
        { class: main.kind },
        main.size,
        " ",
        html("small", {}, main.undone ? "since undone" : main.kind),
      ),
  },
  {
    title: "Noise",
    kind: "number spare",
    key: (series) => series.noise,
    draw: ({ noise }) => noise !== null && percent(noise),
  },
  {
    title: "Runs",
    kind: "number spare",
    key: (series) => scope.positions(series).length,
    draw: (series) => number(scope.positions(series).length),
  },
  {
    title: "Last run",
    kind: "number spare",
    key: (series) => (series.timed ? series.at[lastInView(series)] : null),
    draw: (series) => series.timed && day(series.at[lastInView(series)]),
  },
  {
    title: "Verdict",
    kind: "verdict",
    rising: true,
    key: (series) => WORST_VERDICT_FIRST.indexOf(series.verdict),
    draw: ({ muted, tone, verdict }) =>
      html("span", { class: muted ? "dim" : tone }, verdict, muted && ", muted"),
  },
];

/** The address names the column, after a minus if it falls. */
function sorting() {
  const text = view.get("sort") ?? "";
  return {
    column: COLUMNS.find(({ title, key }) => key && title === text.replace(/^-/, "")),
    rising: !text.startsWith("-"),
  };
}

/** Series with nothing in the column come last, whichever way it is sorted. */
function tableOrder() {
  const { column, rising } = sorting();
  if (!column) return scope.listed();
  const compare = ([a], [b]) => {
    if (a == null || b == null) return (a == null) - (b == null);
    const order =
      typeof a !== typeof b ? byName(typeof a, typeof b) : typeof a === "number" ? a - b : byName(a, b);
    return rising ? order : -order;
  };
  const keyed = scope.listed().map((series) => [column.key(series), series]);
  return keyed.sort(compare).map(([, series]) => series);
}

function seriesTable(firstRows) {
  const { column: sorted, rising } = sorting();
  const header = (column) => {
    const { title, kind, key } = column;
    const sort = ((column === sorted ? !rising : column.rising) ? "" : "-") + title;
    const id = `sort-${COLUMNS.indexOf(column)}`;
    return html(
      "th",
      { class: kind, scope: "col", "aria-sort": column === sorted && (rising ? "ascending" : "descending") },
      key ? html("button", { class: "plain", id, onclick: () => change({ sort }) }, title) : title,
    );
  };
  const row = (series) =>
    html(
      "tr",
      {},
      COLUMNS.map(({ kind, draw }) => html("td", { class: kind }, draw(series))),
    );
  const [shown, more] = cut("series", firstRows, tableOrder());
  if (!shown.length) return nothingInView();
  return [
    html(
      "table",
      { class: "series" },
      html("thead", {}, html("tr", {}, COLUMNS.map(header))),
      html("tbody", {}, shown.map(row)),
    ),
    more,
  ];
}

function nothingInView() {
  const everything = address({ q: null, where: null, from: null, to: null, event: null, pick: null });
  return aside(
    "No series meets the search, the filters and the dates. ",
    html("a", { href: everything }, "Clear them"),
  );
}

function tableScreen() {
  const title = scope.event ? `The series of event ${scope.event.number}` : "Series";
  return [
    html("h1", {}, title),
    aside("Tick some to chart them together. Verdicts and noise are of the whole history."),
    seriesTable(50),
  ];
}
