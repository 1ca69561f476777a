// Keeps the toolbar of page.html and the address in step. It outlives each view, so typing is never interrupted.

import { address, changeView, go, screenAddress, screenName, toggled, view } from "./address.js";
import { report } from "./data.js";
import { byId, fill, html } from "./elements.js";
import { DAY } from "./numbers.js";
import { OF_SERIES, scope } from "./scope.js";
import { day, minute } from "./times.js";
import { byName, countSeries, number } from "./wording.js";

const PRESET_DAYS = [7, 30, 90];
/** The address that the input with the focus last led to. */
let typedAddress = null;

/**
 * The view changes as the input is typed in, so that leaving it redraws nothing under a click. All that is typed
 * during one visit is one step for Back. `addressOf` gives false for a value that is not yet whole.
 */
function followTyping(id, addressOf) {
  byId(id).oninput = () => {
    const [hash, replace] = [addressOf(byId(id).value), typedAddress === address({})];
    if (!hash) return;
    typedAddress = hash;
    go(hash, { replace });
  };
  byId(id).onblur = () => {
    typedAddress = null;
  };
}

/** Shows the view's value, unless that would disturb the typing. */
function showValue(id, value) {
  const isTyping = document.activeElement === byId(id) && typedAddress === address({});
  if (byId(id).value !== value && !isTyping) byId(id).value = value;
}

export function startToolbar() {
  followTyping("search", (q) => (view.has("series") ? screenAddress("table", { q }) : address({ q })));
  for (const id of ["before", "after"]) followTyping(id, (side) => address({ [id]: side }));
  // While a date is typed it is briefly empty, or in the year 0002. One that does not exist stays empty.
  for (const id of ["from", "to"]) followTyping(id, (date) => /^[1-9]/.test(date) && address({ [id]: date }));
  byId("filter-toggle").onclick = ({ target }) => {
    target.ariaExpanded = !byId("filters").toggleAttribute("hidden");
    if (!byId("filters").firstChild) fill(byId("filters"), filterMenus());
  };
  fill(byId("narrowed"), report.scope);
  byId("dates").hidden = !report.timed;
  byId("toolbar").hidden = false;
}

export function updateToolbar() {
  for (const tab of byId("toolbar").querySelectorAll(".tabs a")) {
    const name = tab.id.slice("tab-".length);
    tab.href = screenAddress(name);
    tab.ariaCurrent = name === screenName() ? "page" : null;
  }
  showValue("search", view.get("q") ?? "");
  for (const id of ["before", "after"]) showValue(id, view.get(id) ?? "");
  for (const box of byId("filters").querySelectorAll("input")) box.checked = view.has("where", box.value);
  byId("sides").hidden = !["sweep", "compare"].includes(screenName());
  if (report.timed) updateDates();
  // A comparison's sides take the place of the dates.
  const shown = scope.listed(byId("sides").hidden ? scope.series : scope.matching).length;
  const all = scope.listed(report.series).length;
  const counted = [shown < all && `${number(shown)} of `, countSeries(all), scope.event && " in"];
  const chip = (text, without) =>
    html.a({ class: "chip", href: address(without), title: "Remove" }, text, " ×");
  const together =
    screenName() !== "together" && html.a({ href: screenAddress("together") }, "Show them together");
  fill(
    byId("chips"),
    html.span({ class: "dim", role: "status" }, counted),
    scope.event && chip(`event ${scope.event.number}`, { event: null }),
    view.getAll("where").map((text) => chip(text, { where: toggled("where", text) })),
    scope.picked.length > 0 && [chip(`${number(scope.picked.length)} chosen`, { pick: null }), together],
  );
}

function updateDates() {
  const [first, last] = report.span;
  const preset = (text, from) => {
    const current = view.get("from") === from && !view.has("to");
    return html.a({ href: address({ from, to: null }), id: `preset-${text}`, "aria-current": current }, text);
  };
  const lastDays = (n) => n * DAY < last - first && preset(`${n}d`, day(last - (n - 1) * DAY));
  fill(byId("presets"), PRESET_DAYS.map(lastDays), preset("All", null));
  showValue("from", day(Number.isFinite(scope.from) ? scope.from : first));
  showValue("to", day(Number.isFinite(scope.to) ? scope.to : last));
}

/** Shows what each side is while nothing is typed for it, and offers these commits. */
export function suggestSides(texts, choices) {
  [byId("before").placeholder, byId("after").placeholder] = texts;
  const option = ([value, time]) => html.option({ value }, time != null && minute(time));
  fill(byId("commits"), choices.slice(0, 1000).map(option));
}

/** Tick boxes for each name that tells series or jobs apart. Unlike a menu's, their arrow keys apply nothing. */
function filterMenus() {
  const found = new Map();
  const add = (name, value) => value && found.set(name, (found.get(name) ?? new Set()).add(value));
  for (const series of report.series) for (const name of OF_SERIES) add(name, series[name]);
  for (const { fields } of [...report.series.flatMap((series) => series.variants), ...report.jobs]) {
    for (const [name, value] of Object.entries(fields)) add(name, value);
  }
  const box = (value, text) => {
    const onchange = () => changeView({ where: toggled("where", value) });
    return html.label(
      html.input({ type: "checkbox", value, checked: view.has("where", value), onchange }),
      text,
    );
  };
  const menu = ([name, values]) => {
    const boxes = [...values].sort(byName).map((text) => box(`${name}=${text}`, text));
    const group = html.div({ role: "group", "aria-label": `Filter by ${name}` }, boxes);
    return html.details({ name: "filter" }, html.summary(name), group);
  };
  return [...found].filter(([name, values]) => values.size > 1 || OF_SERIES.includes(name)).map(menu);
}
