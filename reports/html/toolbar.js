// What every screen shares: its tabs, the search, the filters and the dates.

const TABS = [
  ["overview", "Overview"],
  ["table", "Series"],
  ["together", "Together"],
  ["heatmap", "Heat map"],
  ["sweep", "Sweep"],
  ["compare", "Compare"],
];
const PRESET_DAYS = [7, 30, 90];

/** Its inputs outlive each view, so that typing is never interrupted. */
class Toolbar {
  constructor(node) {
    this.tabs = html("nav", { class: "tabs", "aria-label": "Screens" });
    this.search = html("input", {
      type: "search",
      placeholder: "Names, regression, undone, failed…",
      "aria-label": "Search series",
      oninput: () => this.searchFor(this.search.value),
      onkeydown: ({ key }) => key === "Enter" && tableOrder()[0] && go(seriesAddress(tableOrder()[0])),
    });
    this.filters = html("div", { class: "filters card", hidden: true });
    this.toggle = html(
      "button",
      { "aria-expanded": "false", onclick: () => this.toggleFilters() },
      "Filters",
    );
    this.presets = html("span", { class: "presets" });
    this.dates = ["from", "to"].map((name) => {
      // A year is briefly 0002 while it is typed.
      const onchange = ({ target }) => target.value.startsWith("0") || change({ [name]: target.value });
      return html("input", { type: "date", name, "aria-label": `Dates ${name}`, onchange });
    });
    this.chips = html("div", { class: "chips" });
    const dates = html(
      "div",
      { class: "dates" },
      this.presets,
      html("span", {}, this.dates[0], dim("to"), this.dates[1]),
    );
    fill(
      node,
      html("div", { class: "brand" }, html("b", {}, "logscan report ", dim(report.scope)), this.tabs),
      html(
        "div",
        { class: "scope" },
        html("div", { class: "search" }, this.search, this.toggle),
        report.timed && dates,
      ),
      this.filters,
      this.chips,
    );
  }

  focusSearch() {
    this.search.focus();
    this.search.select();
  }

  searchFor(q) {
    const leaving = view.has("series");
    return go(leaving ? screenAddress("table", { q }) : address({ q }), {
      replace: view.has("q") && !leaving,
    });
  }

  toggleFilters() {
    this.filters.hidden = !this.filters.hidden;
    this.toggle.setAttribute("aria-expanded", String(!this.filters.hidden));
    if (!this.filters.firstChild) fill(this.filters, filterMenus());
  }

  update() {
    const tab = ([name, text]) => {
      const href = name === "overview" ? overviewAddress() : screenAddress(name);
      return html("a", { href, id: `tab-${name}`, "aria-current": name === screenName() && "page" }, text);
    };
    fill(this.tabs, TABS.map(tab));
    if (this.search.value !== (view.get("q") ?? "")) this.search.value = view.get("q") ?? "";
    if (report.timed) this.updateDates();
    const chip = (text, changes) =>
      html("a", { class: "chip", href: address(changes), title: "Remove" }, text, " ×");
    const all = report.series.length;
    fill(
      this.chips,
      html(
        "span",
        { class: "dim", role: "status" },
        scope.series.length < all && `${number(scope.series.length)} of `,
        countSeries(all),
      ),
      view.getAll("where").map((text) => chip(text, { where: toggled("where", text) })),
      scope.event && chip(`event ${scope.event.number}`, { event: null }),
      scope.picked.length > 0 && [
        chip(`${number(scope.picked.length)} chosen`, { pick: null }),
        screenName() !== "together" && html("a", { href: screenAddress("together") }, "Show them together"),
      ],
    );
  }

  updateDates() {
    const [first, last] = report.span;
    const preset = (text, from) => {
      const current = view.get("from") === from && !view.has("to");
      return html(
        "a",
        { href: address({ from, to: null }), id: `preset-${text}`, "aria-current": current && "true" },
        text,
      );
    };
    const within = PRESET_DAYS.filter((n) => n * DAY < last - first);
    fill(
      this.presets,
      within.map((n) => preset(`${n}d`, day(last - (n - 1) * DAY))),
      preset("All", null),
    );
    [scope.from, scope.to].forEach((time, end) => {
      const value = day(Number.isFinite(time) ? time : report.span[end]);
      if (this.dates[end].value !== value) this.dates[end].value = value;
    });
  }
}

/** A menu for each name that tells series or jobs apart. A choice becomes a chip. */
function filterMenus() {
  const found = new Map();
  const add = ([name, value]) => found.set(name, (found.get(name) ?? new Set()).add(value));
  for (const series of report.series) OF_SERIES.forEach((name) => add([name, series[name]]));
  for (const { fields } of [...report.series, ...report.jobs]) Object.entries(fields).forEach(add);
  const menu = ([name, values]) => {
    const onchange = ({ target }) => {
      const where = [...new Set([...view.getAll("where"), `${name}=${target.value}`])];
      target.value = "";
      change({ where });
    };
    const options = [...values].sort(byName).map((value) => html("option", { value }, value));
    return html(
      "select",
      { onchange, "aria-label": `Filter by ${name}` },
      html("option", { value: "" }, name),
      options,
    );
  };
  return [...found].filter(([name, values]) => values.size > 1 || OF_SERIES.includes(name)).map(menu);
}
