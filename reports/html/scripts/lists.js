// Lists of series, with their sparklines. A long list is cut, and the address says how far it was opened.

import { address, changeView, seriesAddress, view } from "./address.js";
import { failedAt } from "./data.js";
import { aside, dim, html, svg } from "./elements.js";
import { drawable, extent } from "./numbers.js";
import { scope } from "./scope.js";
import { joined, labelAt, number, reading, seriesName } from "./wording.js";

const MORE_AT_ONCE = 100;
const SPARK_COLUMNS = 48;
// A sparkline spans at least this share of its level, so that a steady series looks steady.
const SPARK_LEAST_SPAN = 0.05;

/** The first items of the list `name`, and a button that shows more. */
export function cut(name, least, items, atOnce = MORE_AT_ONCE) {
  const shown = least + atOnce * view.getAll("more").filter((other) => other === name).length;
  const left = items.length - shown;
  const onclick = () => changeView({ more: [...view.getAll("more"), name] }, { replace: true });
  const text = left > atOnce ? `Show ${atOnce} more of ${number(left)}` : `Show ${left} more`;
  return [items.slice(0, shown), left > 0 && html.button({ class: "more", onclick }, text)];
}

export function longList(name, least, items, draw) {
  const [shown, more] = cut(name, least, items);
  return [html.ul(shown.map((item) => draw(item))), more];
}

/** The lowest and the highest value of each column, so that no spike is lost. Failures are red ticks. */
export function sparkline(series) {
  const positions = scope.positions(series).length ? scope.positions(series) : [...series.jobs.keys()];
  const columns = Math.min(positions.length, SPARK_COLUMNS);
  const x = (column) => (2 + 116 * (columns > 1 ? column / (columns - 1) : 0.5)).toFixed(1);
  const byColumn = [...Map.groupBy(positions, (_, n) => Math.floor((n * columns) / positions.length))];
  const heightAt = (at) => (series.band ? (series.values[at] ?? []) : Number(!failedAt(series, at)));
  const ranges = byColumn
    .map(([column, own]) => ({ column, ends: extent(own.flatMap(heightAt).map(drawable)) }))
    .filter(({ ends }) => ends[0] <= ends[1]);
  const [low, high] = extent(ranges.flatMap(({ ends }) => ends));
  const middle = (low + high) / 2;
  const reach = Math.max(high - low, SPARK_LEAST_SPAN * Math.abs(middle)) / 2 || 1;
  const edge = (side) =>
    ranges.map(({ column, ends }) => [x(column), 13 - (11 * (ends[side] - middle)) / reach]);
  const failed = byColumn.filter(([, own]) => own.some((at) => failedAt(series, at)));
  return svg.svg(
    { class: "spark", viewBox: "0 0 120 26", preserveAspectRatio: "none", "aria-hidden": true },
    ranges.length > 0 && svg.path({ d: `M${[...edge(0), ...edge(1).reverse()].join(" ")}z` }),
    svg.path({ class: "failed", d: failed.map(([column]) => `M${x(column)} 19v7`).join("") }),
  );
}

/** A series, with a figure and a note. Its link opens the point at `position`. */
export function finding({ series, position = null, figure = "", tone = "", note = "", mark = null }) {
  const name = html.span(seriesName({ ...series, label: labelAt(series, position) }));
  const opener = html.a({ href: seriesAddress(series, position), class: "item" }, mark, name);
  return html.li({ class: "finding" }, opener, sparkline(series), html.b({ class: tone }, figure), dim(note));
}

export function changeInWords(/** @type {Change} */ { series, ofStatuses, before, after, sizeInFull, note }) {
  const levels = ofStatuses ? sizeInFull : `${reading(before, series, 4)} → ${reading(after, series, 4)}`;
  return joined([levels, note], "; ");
}

export function changeFinding(/** @type {Change} */ change, mark = null) {
  const { series, at, size, kind } = change;
  return finding({ series, position: at, figure: size, tone: kind, note: changeInWords(change), mark });
}

/** Regressions that stand come first, the largest first, and then the other changes, the newest first. */
export const worstFirst = (/** @type {Change[]} */ changes) =>
  changes.toReversed().sort((a, b) => b.harm - a.harm);
export const mainChange = (series) => worstFirst(scope.changesOf(series))[0];
export const lastInView = (series) => scope.positions(series).at(-1);

export function nothingInView() {
  const href = address({ q: null, where: null, from: null, to: null, event: null, pick: null });
  return aside("No series meets the search, the filters and the dates. ", html.a({ href }, "Clear them"));
}
