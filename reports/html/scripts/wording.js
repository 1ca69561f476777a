// Numbers and names as people read them.

import { variantAt } from "./data.js";
import { dim, html } from "./elements.js";
import { minute } from "./times.js";

const numberFormats = new Map();

export function number(value, digits = 5) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-5)) return Number(value.toPrecision(digits)).toExponential();
  const kept = size >= 10 ** (digits - 1) ? 0 : digits;
  if (!numberFormats.has(kept)) {
    const precision = kept ? { maximumSignificantDigits: kept } : { maximumFractionDigits: 0 };
    numberFormats.set(kept, new Intl.NumberFormat("en-US", precision));
  }
  return numberFormats.get(kept).format(value || 0);
}

export const count = (n, noun, plural = noun + "s") => `${number(n)} ${n === 1 ? noun : plural}`;
export const countSeries = (n) => count(n, "series", "series");
export const percent = (pct) => (pct === null ? "" : pct.toFixed(pct && Math.abs(pct) < 1 ? 2 : 1) + "%");
export const signed = (value) => (value > 0 ? "+" : "") + percent(value);
export const joined = (parts, between = " · ") => parts.filter(Boolean).join(between);
export const byName = new Intl.Collator("en", { numeric: true }).compare;

export function withUnit(value, unit, digits) {
  return number(value, digits) + (unit === "x" ? "×" : unit && unit !== "count" ? "\xa0" + unit : "");
}

/** A status, or a number in the unit that suits its series. */
export function reading(value, { scale, shownUnit }, digits) {
  return typeof value === "string" ? value : withUnit(value * scale, shownUnit, digits);
}

export function fieldsInWords(fields) {
  const words = Object.entries(fields).flatMap(([name, value]) => (value ? `${name}=${value}` : []));
  return words.sort().join(" ");
}

export const shortCommit = (commit) => (/^[0-9a-f]{13,}$/i.test(commit) ? commit.slice(0, 12) : commit);

/** A series whose settings were switched is named by those of the run. */
export const labelAt = (series, at) =>
  (series.variants.length > 1 && at != null ? variantAt(series, at) : series).label;
export const eventTime = ({ lead }) =>
  lead.series.timed && `${lead.shape === "drift" ? "drifting from " : ""}${minute(lead.time)} UTC`;

export const plainName = ({ model, metric, label }) => joined([model, label && `(${label})`, metric], " ");

/** A test's id leads with its own name, and its file follows in small print. */
export function seriesName({ model, metric, label }) {
  const [, file, name] = model.match(/^(?:(.+?)::(?=.))?(.*)$/s);
  const breakable = (text, joints) => text.split(joints).map((part) => [part, html.wbr()]);
  const small = joined([label, file]) && [" ", html.small(breakable(joined([label, file]), /(?<=\/)/))];
  return [breakable(name, /(?<=[_/])/), " ", dim(metric), small];
}

export function shellWord(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}
