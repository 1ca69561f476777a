// Controls that read and write one name of the address.

/** The value in the address if it is among `options`, which are [value, text]; else the first. */
const chosenOption = (name, options) =>
  (options.find(([value]) => value === view.get(name)) ?? options[0])?.[0];

function choice(label, name, options) {
  const chosen = chosenOption(name, options);
  const select = html(
    "select",
    { id: `choice-${name}`, onchange: ({ target }) => change({ [name]: target.value }) },
    options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)),
  );
  return options.length > 1 && html("label", {}, label, select);
}

function button(label, text, onclick) {
  return html(
    "button",
    { id: `button-${label.replaceAll(" ", "-")}`, "aria-label": label, title: label, onclick },
    text,
  );
}

const controls = (...children) => html("div", { class: "controls" }, children);

/** Ticks a series for the charts. */
function tickBox(series) {
  const box = html("input", {
    type: "checkbox",
    id: `pick-${series.id}`,
    "aria-label": `Choose ${printable(plainName(series))}`,
    checked: scope.picked.includes(series),
    onchange: () => change({ pick: toggled("pick", series.id) }, { replace: true }),
  });
  return html("label", { class: "tick" }, box);
}

/** The links that the keys for previous and next follow. */
function neighbours(items, current, plural, addressOf) {
  const at = items.indexOf(current);
  const to = (item, rel, text) => item && html("a", { href: addressOf(item), rel }, text);
  const place = dim(`${number(at + 1)} of ${number(items.length)} ${plural}`);
  return (
    at >= 0 &&
    items.length > 1 &&
    html(
      "nav",
      { class: "neighbours" },
      to(items[at - 1], "prev", "‹ Previous"),
      place,
      to(items[at + 1], "next", "Next ›"),
    )
  );
}
