// Lists of series, with their sparklines. A long list is cut, and the address says how far it was opened.

const MORE_AT_ONCE = 100;
const SPARK_COLUMNS = 48;
// A sparkline spans at least this share of its level, so that a steady series looks steady.
const SPARK_LEAST_SPAN = 0.05;

/** The first items of the list `name`, and a button that shows more. */
function cut(name, least, items) {
  const shown = least + MORE_AT_ONCE * view.getAll("more").filter((other) => other === name).length;
  const left = items.length - shown;
  const onclick = () => change({ more: [...view.getAll("more"), name] }, { replace: true });
  const text = left > MORE_AT_ONCE ? `Show ${MORE_AT_ONCE} more of ${number(left)}` : `Show ${left} more`;
  return [
    items.slice(0, shown),
    left > 0 && html("button", { class: "more", id: `more-${name}`, onclick }, text),
  ];
}

function longList(name, least, items, draw) {
  const [shown, more] = cut(name, least, items);
  return [html("ul", {}, shown.map(draw)), more];
}

function card(tone, title, ...children) {
  return html("li", { class: `card edged-${tone}` }, title && html("h3", {}, title), children);
}

/** The lowest and the highest value of each column, so that no spike is lost. Failures are red ticks. */
function sparkline(series) {
  const positions = scope.positions(series);
  const columns = Math.min(positions.length, SPARK_COLUMNS);
  const all = Array.from({ length: columns }, (_, column) => ({ column, low: Infinity, high: -Infinity }));
  positions.forEach((at, n) => {
    const own = all[Math.floor((n * columns) / positions.length)];
    own.failed ||= failedAt(series, at);
    const value = series.band ? series.values[at] : Number(!failedAt(series, at));
    if (value == null) return;
    own.low = Math.min(own.low, drawable(value));
    own.high = Math.max(own.high, drawable(value));
  });
  const ranges = all.filter(({ low, high }) => low <= high);
  const [low, high] = extent(ranges.flatMap(({ low, high }) => [low, high]));
  const middle = (low + high) / 2;
  const reach = Math.max(high - low, SPARK_LEAST_SPAN * Math.abs(middle)) / 2;
  const [x, y] = [scale([0, columns - 1], [2, 118]), scale([middle - reach, middle + reach], [24, 2])];
  const edge = (side) => ranges.map((range) => xy(x(range.column), y(range[side])));
  const failed = all.filter((own) => own.failed);
  return svg(
    "svg",
    { class: "spark", viewBox: "0 0 120 26", preserveAspectRatio: "none", "aria-hidden": true },
    ranges.length > 0 && svg("path", { d: `M${[...edge("low"), ...edge("high").reverse()].join(" ")}z` }),
    svg("path", { class: "failed", d: failed.map(({ column }) => `M${x(column)} 19v7`).join("") }),
  );
}

/** A series, with a figure and a note. Its link opens the point at `position`. */
function finding({ series, position, figure, tone, note, mark }) {
  return html(
    "li",
    { class: "finding" },
    html(
      "a",
      { href: seriesAddress(series, position), class: "item" },
      mark,
      html("span", {}, seriesName(series)),
    ),
    sparkline(series),
    html("b", { class: tone }, figure),
    dim(note),
  );
}

function changeInWords({ series, at, ofStatuses, before, after, sizeInFull, note, undone }) {
  const [then, now] = [at, series.length - 1].map((position) =>
    fieldsInWords(jobAt(series, position).settings),
  );
  const levels = `${reading(before, series, 4)} → ${reading(after, series, 4)}`;
  const words = ofStatuses ? [sizeInFull, undone && "since undone"] : [levels, note];
  return joined([...words, then !== now && `with ${then || "its earlier settings"}`], "; ");
}

function changeFinding(change, mark) {
  const { series, at, size, kind } = change;
  return finding({ series, position: at, figure: size, tone: kind, note: changeInWords(change), mark });
}
