// The table of all series: search, sort and sparklines.

const FIRST_ROWS = 100;
const WORST_VERDICT_FIRST = ["failing", "flaky", "noisy", "bimodal", "stepped", "drifting", "stable", "insufficient"];
const byName = new Intl.Collator("en", { numeric: true }).compare;

// A column sorts by `key`, largest first unless it is `rising`. A phone shows only those that are `always` there.
const COLUMNS = [
  {
    title: "Series",
    kind: "name always",
    rising: true,
    key: (series) => `${series.model} ${series.metric} ${series.label}`,
    draw: (series) => html("a", { href: address(series) }, seriesName(series)),
  },
  { title: "History", kind: "always", draw: sparkline },
  {
    title: "Latest",
    kind: "number",
    key: (series) => series.latest,
    draw: ({ failing, latest, unit }) =>
      html("span", { class: failing ? "bad" : null }, reading(latest, unit)),
  },
  {
    title: "Last change",
    kind: "number",
    key: (series) => series.change && Math.abs(series.change.pct ?? Number.MAX_VALUE),
    draw: ({ change }) => change && html("span", { class: change.kind, title: change.kind }, change.text),
  },
  {
    title: "Noise",
    kind: "number",
    key: (series) => series.noise,
    draw: ({ noise }) => noise !== null && percent(noise),
  },
  {
    title: "Suspicious",
    kind: "number spare",
    key: (series) => series.suspicious,
    draw: (series) => series.suspicious || "",
  },
  { title: "Runs", kind: "number spare", key: (series) => series.n, draw: (series) => number(series.n) },
  {
    title: "Last run",
    kind: "number spare",
    key: (series) => series.time,
    draw: (series) => series.time?.slice(0, 10),
  },
  {
    title: "Verdict",
    kind: "always",
    rising: true,
    key: (series) => WORST_VERDICT_FIRST.indexOf(series.verdict),
    draw: ({ muted, tone, verdict }) =>
      html("span", { class: muted ? "dim" : tone }, verdict, muted && ", muted"),
  },
];

function sparkline({ spark: [lows, highs] }) {
  const x = scale([0, lows.length - 1], [2, 118]);
  const y = scale(["a".charCodeAt(0), "z".charCodeAt(0)], [24, 2]);
  const edge = (letters) =>
    [...letters].map((letter, n) => `${x(n).toFixed(1)},${y(letter.charCodeAt(0)).toFixed(1)}`);
  const d = `M${[...edge(lows), ...edge(highs).reverse()].join(" ")}z`;
  return svg(
    "svg",
    { class: "spark", viewBox: "0 0 120 26", preserveAspectRatio: "none", "aria-hidden": true },
    svg("path", { d }),
  );
}

class SeriesTable {
  constructor(all) {
    const words = (s) => [s.model, s.metric, s.settings, s.verdict, s.change?.kind, s.muted ? "muted" : ""];
    this.searchable = all.map((series) => [series, words(series).join(" ").toLowerCase()]);
    this.search = html("input", {
      type: "search",
      placeholder: "Model, metric or verdict",
      "aria-label": "Search series",
      oninput: () => this.draw(),
      onkeydown: (event) => event.key === "Enter" && this.body.querySelector("a")?.click(),
    });
    this.status = html("span", { class: "dim", role: "status" });
    this.headers = COLUMNS.map((column) => {
      const title = column.key
        ? html("button", { class: "plain", onclick: () => this.sortBy(column) }, column.title)
        : column.title;
      return html("th", { class: column.kind, scope: "col" }, title);
    });
    this.body = html("tbody");
    this.more = html("div");
    const table = html("table", {}, html("thead", {}, html("tr", {}, this.headers)), this.body);
    this.node = section(
      "All series",
      html("div", { class: "search" }, this.search, this.status),
      table,
      this.more,
    );
    this.draw();
  }

  sortBy(column) {
    this.rising = column === this.sortedBy ? !this.rising : Boolean(column.rising);
    this.sortedBy = column;
    for (const header of this.headers) header.removeAttribute("aria-sort");
    this.headers[COLUMNS.indexOf(column)].setAttribute("aria-sort", this.rising ? "ascending" : "descending");
    this.draw();
  }

  /** Series with nothing in the column come last, whichever way it is sorted. */
  compare(first, second) {
    const [a, b] = [first, second].map(this.sortedBy.key);
    if (a === null || b === null) return (a === null) - (b === null);
    const order = byName(typeof a, typeof b) || (typeof a === "number" ? a - b : byName(a, b));
    return this.rising ? order : -order;
  }

  draw() {
    const wanted = this.search.value.toLowerCase().split(/\s+/);
    const found = this.searchable.filter(([, text]) => wanted.every((word) => text.includes(word)));
    this.order = found.map(([series]) => series);
    if (this.sortedBy) this.order.sort((a, b) => this.compare(a, b));
    const total = count(this.searchable.length, "series", "series");
    fill(this.status, found.length < this.searchable.length ? `${number(found.length)} of ${total}` : total);
    const row = (series) => {
      const onclick = (event) => event.target.closest("a") || location.assign(address(series));
      return html(
        "tr",
        { onclick },
        COLUMNS.map((column) => html("td", { class: column.kind }, column.draw(series))),
      );
    };
    const [, button] = showFirst(FIRST_ROWS, this.order, row, fill(this.body));
    fill(this.more, button);
  }
}
