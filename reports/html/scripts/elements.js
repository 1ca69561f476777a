// Elements. Text enters the page only as text nodes, and addresses only through `link`.

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

export function printable(text) {
  const spelt = (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return String(text).replaceAll("\t", " ").replace(UNPRINTABLE, spelt);
}

/** Children may be nested in arrays. Those that are null, false or "" are left out. */
export function fill(node, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) content.append(child instanceof Node ? child : printable(child));
  }
  node.replaceChildren(content);
  return node;
}

/**
 * Makes `tags.name(attributes, ...children)`, where the attributes may be left out. A function is a listener.
 * @returns {Record<string, (...parts: any[]) => any>}
 */
function tagsOf(namespace) {
  const make = (name, ...parts) => {
    const node = document.createElementNS(namespace, name);
    const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
    for (const [key, value] of Object.entries(attributes)) {
      if (typeof value === "function") node.addEventListener(key.slice("on".length), value);
      else if (value != null && value !== false) node.setAttribute(key, value);
    }
    return parts.length ? fill(node, parts) : node;
  };
  return new Proxy({}, { get: (_, name) => make.bind(null, name) });
}

export const html = tagsOf("http://www.w3.org/1999/xhtml");
export const svg = tagsOf("http://www.w3.org/2000/svg");

/** @returns {any} */
export const byId = (id) => document.getElementById(id);

export const isWebAddress = (url) => /^https?:\/\/\S+$/i.test(url ?? "");

export function link(url, text) {
  return isWebAddress(url) ? html.a({ href: url, target: "_blank", rel: "noreferrer" }, text) : text;
}

/** Plain text, or text with a tone and a link. */
export function cell(value) {
  if (typeof value !== "object" || value instanceof Node) return value;
  return html.span({ class: value.tone }, link(value.url, value.text));
}

export function factList(pairs) {
  const stated = pairs.filter((pair) => pair?.[1]);
  const rows = stated.map(([label, value]) => [html.dt(label), html.dd(cell(value))]);
  return stated.length > 0 && html.dl(rows);
}

export const section = (title, ...children) => html.section(html.h2(title), children);
export const heading = (title, beside) => html.div({ class: "heading" }, html.h1(title), beside);
export const table = (kind, headers, rows) =>
  html.table({ class: kind }, html.thead(html.tr(headers)), html.tbody(rows));
export const dim = (...text) => html.span({ class: "dim" }, text);
export const aside = (...text) => html.p({ class: "dim" }, text);
export const notice = (text) => html.p({ class: "notice", role: "alert" }, text);

export function copyable(title, text) {
  // Each word is kept whole, so that no line ends inside a flag.
  const words = text.split(/( )/).map((word) => (word.trim() ? html.span(word) : word));
  const block = html.pre({ class: "command" }, words);
  // Where the clipboard is refused, the text is left selected for the user to copy.
  const onclick = async ({ target }) => {
    getSelection().selectAllChildren(block);
    const copied = await navigator.clipboard?.writeText(block.textContent).then(
      () => true,
      () => false,
    );
    fill(target, copied ? "Copied" : "Selected");
  };
  return [html.h3(title, html.button({ class: "copy", onclick }, "Copy")), block];
}
