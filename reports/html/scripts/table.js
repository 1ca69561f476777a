// The table of series.

import { changeView, seriesAddress, toggled, view } from "./address.js";
import { failedAt, resultAt } from "./data.js";
import { aside, html, printable, table } from "./elements.js";
import { cut, lastInView, mainChange, nothingInView, sparkline } from "./lists.js";
import { scope } from "./scope.js";
import { day } from "./times.js";
import { byName, number, percent, plainName, reading, seriesName } from "./wording.js";

/** Ticks a series for the charts. */
function tickBox(series) {
  const box = html.input({
    type: "checkbox",
    id: `pick-${series.id}`,
    "aria-label": `Choose ${printable(plainName(series))}`,
    checked: scope.picked.includes(series),
    onchange: () => changeView({ pick: toggled("pick", series.id) }, { replace: true }),
  });
  return html.label({ class: "tick" }, box);
}

function mainChangeCell(series) {
  const main = mainChange(series);
  return (
    main && html.span({ class: main.kind }, main.size, " ", html.small(main.undone ? "undone" : main.kind))
  );
}

function verdictCell({ tone, verdict, states }) {
  return html.span(
    { class: states.includes("muted") ? "dim" : tone },
    [...new Set([verdict, ...states])].join(", "),
  );
}

const runsInView = (series) => scope.positions(series).length;
const lastTime = (series) => (series.timed ? series.at[lastInView(series)] : null);

// A column sorts by `key`, largest first unless it is `rising`. Narrow windows drop those that are `spare`.
const COLUMNS = [
  { kind: "pick", draw: tickBox },
  {
    title: "Series",
    kind: "name",
    rising: true,
    key: (series) => `${series.model} ${series.metric} ${series.label}`,
    draw: (series) => html.a({ href: seriesAddress(series), class: "item" }, seriesName(series)),
  },
  { title: "History", kind: "history", draw: sparkline },
  {
    title: "Latest",
    kind: "number latest",
    key: (series) => resultAt(series, lastInView(series)),
    draw: (series, at = lastInView(series)) =>
      html.span({ class: failedAt(series, at) && "bad" }, reading(resultAt(series, at), series)),
  },
  {
    title: "Main change",
    kind: "number main-change",
    key: (series, main = mainChange(series)) => main && Math.abs(main.pct ?? Number.MAX_VALUE),
    draw: mainChangeCell,
  },
  { title: "Noise", kind: "number spare", key: (one) => one.noise, draw: (one) => percent(one.noise) },
  { title: "Runs", kind: "number spare", key: runsInView, draw: (one) => number(runsInView(one)) },
  { title: "Last run", kind: "number spare", key: lastTime, draw: (one) => one.timed && day(lastTime(one)) },
  { title: "Verdict", kind: "verdict", rising: true, key: (one) => one.severity, draw: verdictCell },
];

/** The address names the column, after a minus if it falls. */
function sorting() {
  const text = view.get("sort") ?? "";
  const column = COLUMNS.find(({ title, key }) => key && title === text.replace(/^-/, ""));
  return { column, rising: !text.startsWith("-") };
}

/** Series with nothing in the column come last, whichever way it is sorted. */
export function tableOrder() {
  const { column, rising } = sorting();
  if (!column) return scope.listed();
  const compare = ({ value: a }, { value: b }) => {
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    const order =
      typeof a !== typeof b ? byName(typeof a, typeof b) : typeof a === "number" ? a - b : byName(a, b);
    return rising ? order : -order;
  };
  const keyed = scope.listed().map((series) => ({ value: column.key(series), series }));
  return keyed.sort(compare).map(({ series }) => series);
}

export function seriesTable(firstRows) {
  const { column: sorted, rising } = sorting();
  const header = (column) => {
    const { title, kind, key } = column;
    const sort = ((column === sorted ? !rising : column.rising) ? "" : "-") + title;
    const id = `sort-${COLUMNS.indexOf(column)}`;
    const order = column === sorted && (rising ? "ascending" : "descending");
    const button = key && html.button({ class: "plain", id, onclick: () => changeView({ sort }) }, title);
    return html.th({ class: kind, scope: "col", "aria-sort": order }, button ?? title);
  };
  const row = (series) => html.tr(COLUMNS.map(({ kind, draw }) => html.td({ class: kind }, draw(series))));
  const [shown, more] = cut("series", firstRows, tableOrder());
  if (!shown.length) return nothingInView();
  return [table("series", COLUMNS.map(header), shown.map(row)), more];
}

export function tableScreen() {
  const title = scope.event ? `The series of event ${scope.event.number}` : "Series";
  const about = aside("Tick some to chart them together. Verdicts and noise are of the whole history.");
  return [html.h1(title), about, seriesTable(50)];
}
