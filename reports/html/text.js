// Elements and wording. Text enters the page only as text nodes, and addresses only through `link`.

const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

function printable(text) {
  const spelt = (mark) => "\\u" + mark.charCodeAt(0).toString(16).padStart(4, "0");
  return String(text).replaceAll("\t", " ").replace(UNPRINTABLE, spelt);
}

/** Children may be nested in arrays. Those that are null, false or "" are left out. */
function fill(node, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) content.append(child instanceof Node ? child : printable(child));
  }
  node.replaceChildren(content);
  return node;
}

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  return fill(node, children);
}

function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const isWebAddress = (url) => /^https?:\/\/\S+$/i.test(url ?? "");

function link(url, text) {
  return isWebAddress(url) ? html("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : text;
}

/** Plain text, or text with a tone and a link. */
function cell(value) {
  if (typeof value !== "object" || value instanceof Node) return value;
  return html("span", { class: value.tone }, link(value.url, value.text));
}

function factList(pairs) {
  const stated = pairs.filter((pair) => pair?.[1]);
  const rows = stated.map(([label, value]) => [html("dt", {}, label), html("dd", {}, cell(value))]);
  return stated.length > 0 && html("dl", {}, rows);
}

function section(title, ...children) {
  return html("section", {}, html("h2", {}, title), children);
}

const MORE_AT_ONCE = 200;

/** Draws the first `shown` items into `parent`, and returns it with a button that adds more. */
function showFirst(shown, items, draw, parent = html("ul")) {
  const button = html("button", { class: "more" });
  const add = (n) => {
    const added = items.slice(parent.children.length, parent.children.length + n).map(draw);
    parent.append(...added);
    const left = items.length - parent.children.length;
    button.hidden = !left;
    fill(button, left > MORE_AT_ONCE ? `Show ${MORE_AT_ONCE} more of ${number(left)}` : `Show ${left} more`);
    return added;
  };
  button.addEventListener("click", () => add(MORE_AT_ONCE)[0].querySelector("a, button")?.focus());
  add(shown);
  return [parent, button];
}

function number(value, digits = 5) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-5)) return Number(value.toPrecision(digits)).toExponential();
  const precision =
    size >= 10 ** (digits - 1) ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return (value || 0).toLocaleString("en-US", { ...precision, useGrouping: "min2" });
}

const count = (n, noun, plural = noun + "s") => `${number(n)} ${n === 1 ? noun : plural}`;
const percent = (value) => value.toFixed(value && Math.abs(value) < 1 ? 2 : 1) + "%";
const minute = (time) => new Date(time).toISOString().slice(0, 16).replace("T", " ");

/** A status, or a number with its unit. */
function reading(value, unit, digits) {
  if (typeof value === "string") return value;
  return number(value, digits) + (unit === "x" ? "×" : unit && unit !== "count" ? "\xa0" + unit : "");
}

function address(series, job) {
  return "#" + new URLSearchParams(job ? { series: series.id, job } : { series: series.id });
}

/** A test's id leads with its own name, and its file follows in small print. */
function seriesName({ model, metric, label }) {
  const [, file, name] = model.match(/^(?:(.+?)::(?=.))?(.*)$/s);
  const breakable = (text, joints) => text.split(joints).map((part) => [part, html("wbr")]);
  const aside = [label, file].filter(Boolean).join(" · ");
  return [
    breakable(name, /(?<=[_/])/),
    " ",
    html("span", { class: "dim" }, metric),
    aside && [" ", html("small", {}, breakable(aside, /(?<=\/)/))],
  ];
}
