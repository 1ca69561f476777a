// The page of one series: its chart, the chosen point, and what is known of the whole.

const RERUN_TONES = { confirmed: "bad", "not-reproduced": "good" };
const CHART_KEYS =
  "← → step through points · Page Up and Page Down jump to marked ones · + − zoom · Esc goes back";

/** Fills `parent` and returns the chart. `order` is the table's, for the links to neighbouring series. */
function showSeries(parent, series, job, order) {
  const panel = html("section", { class: "card", id: "point" });
  const chart = new Chart(series, (point) => fill(panel, pointDetails(series, point)));
  const about = [
    series.settings,
    series.unit !== "x" && series.unit,
    series.direction && `${series.direction} is better`,
  ];
  const choose = (point) => {
    chart.select(point);
    chart.node.focus();
  };
  fill(
    parent,
    neighbours(series, order),
    html("h1", {}, seriesName(series)),
    html("p", { class: "dim" }, about.filter(Boolean).join(" · ")),
    figure(series, chart),
    html(
      "div",
      { class: "columns" },
      panel,
      html("div", {}, section("Series", seriesFacts(series)), markedLists(series, choose)),
    ),
  );
  chart.draw();
  chart.select(series.points.find((point) => point.job_id === job) ?? chart.selected);
  return chart;
}

function neighbours(series, order) {
  const at = order.findIndex((other) => other.id === series.id);
  const to = (other, text) => at >= 0 && other && html("a", { href: address(other) }, text);
  return html(
    "nav",
    {},
    html("a", { href: "#" }, "← Overview"),
    to(order[at - 1], "Previous"),
    to(order[at + 1], "Next"),
  );
}

function figure(series, chart) {
  const legend = html("ul", { class: "legend" }, legendItems(series, chart.groups));
  const choice = (label, options, apply) => {
    const onchange = (event) => {
      apply(event.target.value);
      fill(legend, legendItems(series, chart.groups));
      chart.draw();
    };
    const select = html(
      "select",
      { onchange },
      options.map(([value, text]) => html("option", { value }, text)),
    );
    return options.length > 1 && html("label", {}, label, select);
  };
  const button = (label, text, onclick) =>
    html("button", { "aria-label": label, title: label, onclick }, text);
  const fields = colourFields(series.points).map((field) => [field, COLOUR_FIELDS[field]]);
  const controls = html(
    "div",
    { class: "controls" },
    chart.hasTimes &&
      choice(
        "X axis",
        [
          ["time", "time (UTC)"],
          ["run", "runs"],
        ],
        (along) => (chart.along = along),
      ),
    choice("Colour by", fields, (field) => (chart.groups = colourGroups(series.points, field))),
    html(
      "div",
      {},
      button("Previous point", "‹", () => chart.move(-1)),
      button("Next point", "›", () => chart.move(1)),
      button("Zoom out", "−", () => chart.zoom(2)),
      button("Zoom in on the chosen point", "+", () => chart.zoom(1 / 2)),
    ),
  );
  return html(
    "figure",
    { class: "card" },
    controls,
    chart.node,
    legend,
    html("p", { class: "keys dim" }, CHART_KEYS),
  );
}

function legendItems(series, groups) {
  const item = (shown, kind, d, ...text) =>
    shown &&
    html(
      "li",
      {},
      svg(
        "svg",
        { viewBox: "0 0 16 14", class: "key" },
        svg("g", { class: kind }, svg("path", { class: kind, d })),
      ),
      text,
    );
  const inDoubt = series.changes.some(({ range }) => range[0] < range[1]);
  const any = (test) => series.points.some(test);
  const group = ({ name, colour, points }) =>
    item(
      name,
      `dots ${colour}`,
      "M8 7h0",
      name,
      html("span", { class: "dim" }, `\xa0(${number(points.length)})`),
    );
  return [
    groups.map(group),
    item(
      series.band?.some(([, , half]) => half),
      "band",
      "M0 2h16v10H0z",
      "noise band",
    ),
    item(series.changes.length > 0, "shift", "M8 0v14", "change", inDoubt && ", shaded where it may lie"),
    item(series.threshold, "threshold", "M0 7h16", series.threshold?.label),
    item(
      any((point) => point.suspicious),
      "suspicious",
      "M3 7a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
      series.band ? "suspicious" : "failed",
    ),
    item(series.band && any((point) => point.failed), "failed", "M4 3l8 8m0-8l-8 8", "failed"),
    item(series.reruns.length > 0, "rerun", "M8 2l5 5l-5 5l-5-5z", "re-run locally"),
  ];
}

function pointDetails(series, point) {
  const joined = (...parts) => parts.filter(Boolean).join(", ");
  const title = Number.isInteger(point.run) ? `Run ${number(point.run)} of ${number(series.n)}` : "No number";
  return [
    html("h2", {}, title),
    html("p", { class: "reading" }, reading(point.value ?? point.status, series.unit, 10)),
    point.why && html("p", { class: "bad" }, `Suspicious: ${point.why}`),
    point.change && html("p", {}, cell(point.change.sentence)),
    factList([
      ["status", point.value != null && point.status],
      ["time", point.time !== null && `${minute(point.time)} UTC`],
      [
        "job",
        html("span", {}, point.job_id, isWebAddress(point.url) && [" · ", link(point.url, "open its log")]),
      ],
      ["commit", point.commit && html("code", {}, point.commit)],
      ["branch", point.branch],
      ["runner", joined(point.runner, point.runner_type)],
      ["GPU", point.gpu],
      ["variant", point.variant],
    ]),
    point.text && [
      html("h3", {}, "Source line", point.line && ` ${number(point.line)}`),
      html("pre", {}, point.text),
    ],
    copyable("Re-run it", reproduceCommand(point)),
    point.reruns
      .toReversed()
      .map(({ verdict, reason, facts }) => [
        html("h3", {}, "Local re-run: ", html("span", { class: RERUN_TONES[verdict] ?? "warn" }, verdict)),
        html("p", {}, reason),
        factList(facts),
      ]),
    html("p", {}, html("a", { href: address(series, point.job_id) }, "Link to this point")),
  ];
}

function copyable(title, text) {
  // Each word is kept whole, so that no line ends inside a flag.
  const words = text.split(/( )/).map((word) => (word.trim() ? html("span", {}, word) : word));
  const block = html("pre", { class: "command" }, words);
  // Where the clipboard is refused, the text is left selected for the user to copy.
  const onclick = async ({ target }) => {
    getSelection().selectAllChildren(block);
    const copied = await navigator.clipboard?.writeText(block.textContent).then(
      () => true,
      () => false,
    );
    fill(target, copied ? "Copied" : "Selected");
  };
  return [html("h3", {}, title, html("button", { onclick }, "Copy")), block];
}

function seriesFacts({ facts, threshold }) {
  return factList([
    ...facts,
    threshold?.note && [threshold.label, `${number(threshold.value, 12)}, ${threshold.note}`],
  ]);
}

function markedLists(series, choose) {
  const list = (title, points, describe) => {
    const item = (point) => {
      const name = point.time === null ? `run ${number(Math.ceil(point.run))}` : minute(point.time);
      const button = html("button", { class: "plain", onclick: () => choose(point) }, name);
      return html("li", { class: "marked" }, button, html("span", {}, describe(point)));
    };
    return points.length > 0 && section(title, showFirst(6, points, item));
  };
  const value = (point) => [
    reading(point.value ?? point.status, series.unit),
    point.why && html("span", { class: "dim" }, ` ${point.why}`),
  ];
  const newestFirst = (test) => series.points.filter(test).reverse();
  return [
    list(
      "Changes",
      newestFirst((point) => point.change),
      (point) => cell(point.change.sentence),
    ),
    series.band &&
      list(
        "Suspicious runs",
        series.suspicious.map(([run]) => series.runs[run]),
        value,
      ),
    list(
      "Failed runs",
      newestFirst((point) => point.failed),
      value,
    ),
    list(
      "Local re-runs",
      newestFirst((point) => point.reruns.length),
      (point) => point.reruns.map((rerun) => rerun.verdict).join(", "),
    ),
  ];
}
