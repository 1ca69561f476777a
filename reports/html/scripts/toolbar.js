// What every screen shares: its tabs, the search, the filters, the dates, and a comparison's sides.

import {
  address,
  changeView,
  go,
  overviewAddress,
  screenAddress,
  screenName,
  seriesAddress,
  toggled,
  view,
} from "./address.js";
import { controls, liveInput, onKeys } from "./controls.js";
import { report } from "./data.js";
import { dim, fill, html } from "./elements.js";
import { DAY } from "./numbers.js";
import { OF_SERIES, scope } from "./scope.js";
import { bestMatch } from "./search.js";
import { tableOrder } from "./table.js";
import { day, minute } from "./times.js";
import { byName, countSeries, number } from "./wording.js";

const TABS = {
  overview: "Overview",
  table: "Series",
  together: "Together",
  heatmap: "Heat map",
  sweep: "Sweep",
  compare: "Compare",
};
const PRESET_DAYS = [7, 30, 90];

const sideList = html.datalist({ id: "sides" });
const sideInputs = ["before", "after"].map((name) =>
  liveInput({ list: "sides", spellcheck: "false", name }, (value) => address({ [name]: value })),
);

/** Shows what each side is while nothing is typed for it, and offers these commits. */
export function suggestSides(texts, choices) {
  for (const [n, { input }] of sideInputs.entries()) input.placeholder = texts[n];
  fill(
    sideList,
    choices.slice(0, 1000).map(([value, time]) => html.option({ value }, time != null && minute(time))),
  );
}

/** Its inputs outlive each view, so that typing is never interrupted. */
export class Toolbar {
  tabs = html.nav({ class: "tabs", "aria-label": "Screens" });
  filters = html.div({ class: "filters card", hidden: true });
  toggle = html.button({ "aria-expanded": "false", onclick: () => this.toggleFilters() }, "Filters");
  presets = html.span({ class: "presets" });
  chips = html.div({ class: "chips" });
  sides = controls(
    sideInputs.map(({ input }, n) => html.label(n ? "After" : "Before", input)),
    sideList,
    dim("Each a commit, a job, a date, or dates such as 2025-03-01..2025-03-07"),
  );

  constructor(node) {
    const openBest = (best = bestMatch(tableOrder(), view.get("q") ?? "")) => best && go(seriesAddress(best));
    const attributes = {
      type: "search",
      id: "search",
      placeholder: "Names, regression, failing, stopped, new…",
      "aria-label": "Search series",
    };
    this.search = liveInput({ ...attributes, onkeydown: onKeys({ Enter: openBest }) }, (q) =>
      view.has("series") ? screenAddress("table", { q }) : address({ q }),
    );
    // While a date is typed it is briefly empty, or in the year 0002. So is one that does not exist.
    this.dates = ["from", "to"].map((name) =>
      liveInput(
        { type: "date", max: "9999-12-31", "aria-label": `Dates ${name}` },
        (date) => /^[1-9]/.test(date) && address({ [name]: date }),
      ),
    );
    const [from, to] = this.dates.map(({ input }) => input);
    const dates = html.div(
      { class: "dates" },
      this.presets,
      html.span(from, dim("to"), to),
      html.b({ class: "bad" }, "No such date"),
    );
    fill(
      node,
      html.div({ class: "brand" }, html.b("logscan report ", dim(report.scope)), this.tabs),
      html.div(
        { class: "scope" },
        html.div({ class: "search" }, this.search.input, this.toggle),
        report.timed && dates,
      ),
      this.filters,
      this.chips,
      this.sides,
    );
  }

  toggleFilters() {
    this.filters.hidden = !this.filters.hidden;
    this.toggle.ariaExpanded = String(!this.filters.hidden);
    if (!this.filters.firstChild) fill(this.filters, filterMenus());
  }

  update() {
    const tab = ([name, text]) => {
      const href = name === "overview" ? overviewAddress() : screenAddress(name);
      return html.a({ href, id: `tab-${name}`, "aria-current": name === screenName() && "page" }, text);
    };
    fill(this.tabs, Object.entries(TABS).map(tab));
    this.search.show(view.get("q") ?? "");
    this.sides.hidden = !["sweep", "compare"].includes(screenName());
    for (const { input, show } of sideInputs) show(view.get(input.name) ?? "");
    for (const box of this.filters.querySelectorAll("input"))
      box.checked = view.getAll("where").includes(box.value);
    if (report.timed) this.updateDates();
    const chip = (text, changes) =>
      html.a({ class: "chip", href: address(changes), title: "Remove" }, text, " ×");
    // A comparison's sides take the place of the dates.
    const [shown, all] = [this.sides.hidden ? scope.series : scope.matching, report.series].map(
      (among) => scope.listed(among).length,
    );
    fill(
      this.chips,
      html.span(
        { class: "dim", role: "status" },
        shown < all && `${number(shown)} of `,
        countSeries(all),
        scope.event && " in",
      ),
      scope.event && chip(`event ${scope.event.number}`, { event: null }),
      view.getAll("where").map((text) => chip(text, { where: toggled("where", text) })),
      scope.picked.length > 0 && [
        chip(`${number(scope.picked.length)} chosen`, { pick: null }),
        screenName() !== "together" && html.a({ href: screenAddress("together") }, "Show them together"),
      ],
    );
  }

  updateDates() {
    const [first, last] = report.span;
    const preset = (text, from) => {
      const current = view.get("from") === from && !view.has("to");
      return html.a(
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
    for (const [end, time] of [scope.from, scope.to].entries())
      this.dates[end].show(day(Number.isFinite(time) ? time : report.span[end]));
  }
}

/** A list of tick boxes for each name that tells series or jobs apart. It is filled when it is first opened. */
function filterMenus() {
  const found = new Map();
  const add = (name, value) => value && found.set(name, (found.get(name) ?? new Set()).add(value));
  for (const series of report.series) for (const name of OF_SERIES) add(name, series[name]);
  for (const { fields } of [...report.series.flatMap((series) => series.variants), ...report.jobs]) {
    for (const [name, value] of Object.entries(fields)) add(name, value);
  }
  const menu = ([name, values]) => {
    const box = (text, value = `${name}=${text}`) => {
      const onchange = () => changeView({ where: toggled("where", value) });
      return html.label(
        html.input({ type: "checkbox", value, checked: view.getAll("where").includes(value), onchange }),
        text,
      );
    };
    const list = html.div({ role: "group", "aria-label": `Filter by ${name}` });
    const ontoggle = () =>
      list.firstChild ||
      fill(
        list,
        [...values].sort(byName).map((text) => box(text)),
      );
    return html.details({ name: "filter", ontoggle }, html.summary(name), list);
  };
  return [...found].filter(([name, values]) => values.size > 1 || OF_SERIES.includes(name)).map(menu);
}
