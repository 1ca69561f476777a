// Finds series by the words in the search box.

import { fieldsInWords, plainName } from "./wording.js";

const wordsOf = (text) =>
  text
    .toLowerCase()
    .split(/[\s()·]+|::/)
    .filter(Boolean);

/** Its names, its verdict, and the words for what happened to it. */
function searchText(/** @type {Series} */ series) {
  const { model, metric, settings, summary, verdict, states, failures, changes, variants } = series;
  series.searchText ??= ` ${[
    ...[model, metric, settings, verdict, ...states, summary && "summary summaries"],
    ...variants.flatMap(({ label, fields }) => [label, fieldsInWords(fields)]),
    ...(failures.length ? ["failures failed fails", ...failures] : []),
    ...changes.map(({ kind, undone }) => `${kind}s${undone ? " since undone reverted" : ""}`),
  ].join(" ")} `.toLowerCase();
  return series.searchText;
}

function hasWord(/** @type {Series} */ series, word) {
  if (/^-[^-]/.test(word)) return !hasWord(series, word.slice(1));
  // size=1 must not find size=128.
  const exact = word.includes("=") && Object.hasOwn(series.variants[0].fields, word.split("=")[0]);
  return searchText(series).includes(exact ? ` ${word} ` : word);
}

/** Those whose whole name is the query, in whichever order a screen printed its parts. */
function exactlyNamed(/** @type {Series[]} */ all, query) {
  const sorted = (text) => wordsOf(text).sort().join(" ");
  const [wanted, lower] = [sorted(query), query.toLowerCase()];
  const isNamed = (series, { label }) => sorted(plainName({ ...series, label })) === wanted;
  return all.filter(
    (one) =>
      lower.includes(one.metric.toLowerCase()) && [one, ...one.variants].some((part) => isNamed(one, part)),
  );
}

/** Those that have every word. If none does, several models' names, or several metrics', mean any of them. */
export function search(/** @type {Series[]} */ all, query) {
  const withEvery = (words, among) => among.filter((series) => words.every((word) => hasWord(series, word)));
  let found = /** @type {Series[]} */ (withEvery(wordsOf(query), all));
  if (!found.length) found = exactlyNamed(all, query);
  if (found.length) return found;
  let words = wordsOf(query.replace(/[,|]/g, " ")).filter((word) => word !== "or");
  found = all;
  for (const name of ["model", "metric"]) {
    const isNamed = (series, word) => series[name].toLowerCase().includes(word);
    const names = words.filter((word) => all.some((series) => isNamed(series, word)));
    if (names.length) found = found.filter((series) => names.some((word) => isNamed(series, word)));
    words = words.filter((word) => !names.includes(word));
  }
  return /** @type {Series[]} */ (withEvery(words, found));
}

/** The series that has the query as its name, else the first that has the most of its words whole. */
export function bestMatch(found, query) {
  const words = wordsOf(query);
  const whole = (series) => words.filter((word) => searchText(series).includes(` ${word} `)).length;
  const best = found.reduce((best, one) => (whole(one) > whole(best) ? one : best), found[0]);
  return exactlyNamed(found, query)[0] ?? best;
}
