// The address holds the whole view. Nothing else is remembered, so Back, Forward and reload all agree.

import { jobAt } from "./data.js";

/** These belong to one screen, and are dropped on the way to another. */
const OF_ONE_SCREEN = { view: null, series: null, job: null, runs: null, more: null };

export let view = new URLSearchParams();
let drawView;
let lateReplacement;

/** The present address with `changes`. Null removes a name, and an array repeats it. */
export function address(changes) {
  const next = new URLSearchParams(view);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const one of [value ?? []].flat()) if (one !== "") next.append(name, one);
  }
  next.sort();
  return `#${next}`;
}

export const screenName = () => (view.has("series") ? "series" : (view.get("view") ?? "overview"));
export const screenAddress = (name, changes) =>
  address({ ...OF_ONE_SCREEN, ...(name === "overview" ? { event: null } : { view: name }), ...changes });
export const eventAddress = (event, screen = "together") =>
  screenAddress(screen, { event: event.id, pick: null, before: null, after: null });
export const seriesAddress = (series, at) =>
  screenAddress(null, { series: series.id, job: at == null ? null : jobAt(series, at).job_id });

function arriveAt(hash) {
  view = new URLSearchParams(hash.slice(1));
  return drawView();
}

/** Calls `draw` now, and whenever the address changes. */
export function followAddress(draw) {
  drawView = draw;
  addEventListener("popstate", () => {
    clearTimeout(lateReplacement);
    arriveAt(location.hash);
  });
  return arriveAt(location.hash);
}

/** Shows an address. With `replace`, Back skips the view that it leaves. */
export function go(hash, { replace = false } = {}) {
  clearTimeout(lateReplacement);
  const write = () => history.replaceState(null, "", address({}));
  // Browsers refuse many changes of address in a row, which a held key would make.
  if (replace) lateReplacement = setTimeout(write, 120);
  else if (hash !== address({})) {
    write();
    history.pushState(null, "", hash);
  }
  return arriveAt(hash);
}

export const changeView = (changes, options) => go(address(changes), options);

/** The values of a repeated name, with one put in or taken out. */
export function toggled(name, value) {
  const values = view.getAll(name);
  return values.includes(value) ? values.filter((other) => other !== value) : [...values, value];
}
