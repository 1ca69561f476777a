// Finds series by the words in the search box.

/** Its names, its verdict, and the words for what happened to it. */
function searchText(series) {
  const { model, metric, settings, verdict, muted, failures, changes } = series;
  series.searchText ??= [
    ...[model, metric, settings, verdict, muted ? "muted" : ""],
    fieldsInWords(fieldsAt(series, series.length - 1)),
    ...(failures.length ? ["failures failed failing fails", ...failures] : []),
    ...changes.map(({ kind, undone }) => `${kind}s${undone ? " since undone reverted" : ""}`),
  ]
    .map((word) => ` ${word} `.toLowerCase())
    .join("");
  return series.searchText;
}

function hasWord(series, word) {
  if (/^-[^-]/.test(word)) return !hasWord(series, word.slice(1));
  // size=1 must not find size=128.
  const exact = word.includes("=") && Object.hasOwn(series.fields, word.split("=")[0]);
  return searchText(series).includes(exact ? ` ${word} ` : word);
}

/** Those that have every word. If none does, several models' names, or several metrics', mean any of them. */
function search(all, query) {
  const split = (joints) => query.toLowerCase().split(joints).filter(Boolean);
  const withEvery = (words, among) => among.filter((series) => words.every((word) => hasWord(series, word)));
  let found = withEvery(split(/\s+/), all);
  if (found.length) return found;
  let words = split(/[\s,|]+/).filter((word) => word !== "or");
  found = all;
  for (const name of ["model", "metric"]) {
    const isNamed = (series, word) => series[name].toLowerCase().includes(word);
    const names = words.filter((word) => all.some((series) => isNamed(series, word)));
    if (names.length) found = found.filter((series) => names.some((word) => isNamed(series, word)));
    words = words.filter((word) => !names.includes(word));
  }
  return withEvery(words, found);
}
