// Numbers, times and names as people read them.

const numberFormats = new Map();

function number(value, digits = 5) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-5)) return Number(value.toPrecision(digits)).toExponential();
  const kept = size >= 10 ** (digits - 1) ? 0 : digits;
  if (!numberFormats.has(kept)) {
    const precision = kept ? { maximumSignificantDigits: kept } : { maximumFractionDigits: 0 };
    numberFormats.set(kept, new Intl.NumberFormat("en-US", precision));
  }
  return numberFormats.get(kept).format(value || 0);
}

const count = (n, noun, plural = noun + "s") => `${number(n)} ${n === 1 ? noun : plural}`;
const countSeries = (n) => count(n, "series", "series");
const percent = (value) => value.toFixed(value && Math.abs(value) < 1 ? 2 : 1) + "%";
const signed = (value) => (value > 0 ? "+" : "") + percent(value);
const minute = (time) => new Date(time).toISOString().slice(0, 16).replace("T", " ");
const day = (time) => minute(time).slice(0, 10);
const days = ([first, last]) => [...new Set([day(first), day(last)])].join(" to ");
const joined = (parts, between = " · ") => parts.filter(Boolean).join(between);
const byName = new Intl.Collator("en", { numeric: true }).compare;

function withUnit(value, unit, digits) {
  return number(value, digits) + (unit === "x" ? "×" : unit && unit !== "count" ? "\xa0" + unit : "");
}

/** A status, or a number in the unit that suits its series. */
function reading(value, { scale, shownUnit }, digits) {
  return typeof value === "string" ? value : withUnit(value * scale, shownUnit, digits);
}

const fieldsInWords = (fields) =>
  Object.entries(fields)
    .map((pair) => pair.join("="))
    .sort()
    .join(" ");
const shortCommit = (commit) => (/^[0-9a-f]{13,}$/i.test(commit) ? commit.slice(0, 12) : commit);
/** For the page's own sentences: what stands between backticks is code. */
const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? html("code", {}, part) : part));

const plainName = ({ model, metric, label }) => joined([model, label && `(${label})`, metric], " ");

/** A test's id leads with its own name, and its file follows in small print. */
function seriesName({ model, metric, label }) {
  const [, file, name] = model.match(/^(?:(.+?)::(?=.))?(.*)$/s);
  const breakable = (text, joints) => text.split(joints).map((part) => [part, html("wbr")]);
  const small = joined([label, file]);
  return [
    breakable(name, /(?<=[_/])/),
    " ",
    dim(metric),
    small && [" ", html("small", {}, breakable(small, /(?<=\/)/))],
  ];
}

function shellWord(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}
