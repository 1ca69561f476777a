// Controls that read and write one name of the address.

import { changeView, view } from "./address.js";
import { dim, html } from "./elements.js";
import { number } from "./wording.js";

/** Options map each value to its text. */
export const asOptions = (values) => Object.fromEntries([...values].map((value) => [value, value]));

/** The value in the address if it is among the options, else the first. */
export const chosenOption = (name, options) =>
  Object.hasOwn(options, view.get(name)) ? view.get(name) : Object.keys(options)[0];

export function choice(label, name, options) {
  const chosen = chosenOption(name, options);
  const items = Object.entries(options).map(([value, text]) =>
    html.option({ value, selected: value === chosen }, text),
  );
  const onchange = ({ target }) => changeView({ [name]: target.value });
  return items.length > 1 && html.label(label, html.select({ id: `choice-${name}`, onchange }, items));
}

export const controls = (...children) => html.div({ class: "controls" }, children);

/** Makes a listener that runs the action for a key that is pressed alone. */
export function onKeys(actions) {
  return (event) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  };
}

/** The links that the keys for previous and next follow. */
export function neighbours(items, current, plural, addressOf) {
  const at = items.indexOf(current);
  if (at < 0 || items.length < 2) return null;
  const to = (item, rel, text) => item && html.a({ href: addressOf(item), rel }, text);
  const place = dim(`${number(at + 1)} of ${number(items.length)} ${plural}`);
  const links = [to(items[at - 1], "prev", "‹ Previous"), place, to(items[at + 1], "next", "Next ›")];
  return html.nav({ class: "neighbours" }, links);
}
