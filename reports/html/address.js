// The address holds the whole view. Nothing else is remembered, so Back, Forward and reload all agree.

/** These belong to one screen, and are dropped on the way to another. */
const OF_ONE_SCREEN = { view: null, series: null, job: null, runs: null, more: null };

let view = new URLSearchParams();

/** The present address with `changes`. Null removes a name, and an array repeats it. */
function address(changes) {
  const next = new URLSearchParams(view);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const one of [value ?? []].flat()) if (one !== "") next.append(name, one);
  }
  next.sort();
  return "#" + next;
}

const screenAddress = (name, changes) => address({ ...OF_ONE_SCREEN, view: name, ...changes });
const overviewAddress = () => screenAddress(null, { event: null });
const eventAddress = (event) =>
  screenAddress("together", { event: event.id, pick: null, before: null, after: null });

function seriesAddress(series, position) {
  return screenAddress(null, {
    series: series.id,
    job: position == null ? null : jobAt(series, position).job_id,
  });
}

const screenName = () => (view.has("series") ? "series" : (view.get("view") ?? "overview"));

// Browsers refuse more than about 100 changes of address in 10 seconds, which a held key would make.
const MOST_REPLACEMENTS = 80;
let replacements = 0;
let lateReplacement;

/** Shows an address. With `replace`, Back skips the view that it leaves. */
function go(hash, { replace = false } = {}) {
  clearTimeout(lateReplacement);
  const write = () => history.replaceState(null, "", hash);
  if (!replace) {
    if (hash !== address({})) history.pushState(null, "", hash);
  } else if (replacements < MOST_REPLACEMENTS) {
    replacements += 1;
    setTimeout(() => (replacements -= 1), 10_000);
    write();
  } else {
    lateReplacement = setTimeout(write, 200);
  }
  return show(hash);
}

const change = (changes, options) => go(address(changes), options);

/** The values of a repeated name, with one put in or taken out. */
function toggled(name, value) {
  const values = view.getAll(name);
  return values.includes(value) ? values.filter((other) => other !== value) : [...values, value];
}
