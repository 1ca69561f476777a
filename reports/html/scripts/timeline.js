// The overview's strip of events along time: regressions above the line, and improvements below it.

import { eventAddress, go } from "./address.js";
import { report } from "./data.js";
import { dim, html, svg } from "./elements.js";
import { extent } from "./numbers.js";
import { chartBox, key, legend, nearest, Plot } from "./plot.js";
import { scope } from "./scope.js";
import { eventTime } from "./wording.js";

const BAR_NAMES = { regression: "regressed", improvement: "improved", change: "changed", switch: "switched" };

export function timeline() {
  const events = scope.events().filter(({ event: { lead } }) => lead.series.timed && scope.holds(lead.time));
  if (!events.length) return null;
  const bars = events.flatMap(({ event, changes }) =>
    [...Map.groupBy(changes, ({ kind }) => kind)].map(([kind, own]) => ({ event, kind, n: own.length })),
  );
  const tallest = extent(bars.map(({ n }) => n))[1];
  const range = [Math.max(scope.from, report.span[0]), Math.min(scope.to, report.span[1])];
  const draw = (box) => {
    const y = /** @type {Axis} */ ({ range: [-1, 1], ticks: [[0, ""]], size: 20 });
    const plot = new Plot(box, { height: 124, x: { time: true, range }, y });
    const marks = bars.map(({ event, kind, n }) => ({
      ...{ event, kind, x: plot.x(event.lead.time), open: () => go(eventAddress(event)) },
      y: plot.y(Math.max(Math.sqrt(n / tallest), 0.08) * (kind === "improvement" ? -1 : 1)),
      tip: [event.title, eventTime(event)],
    }));
    const bar = ({ kind, event, x, y }) =>
      svg.path({ class: `bar ${kind} ${event.stands ? "" : "undone"}`, d: `M${x} ${plot.y(0)}V${y}` });
    plot.add(marks.toReversed().map(bar));
    plot.label(marks.slice(0, 8).map(({ x, event }) => ({ x, text: String(event.number), tone: "dim" })));
    plot.listen((across, down) => nearest(marks, across, down));
  };
  const kinds = Object.entries(BAR_NAMES).filter(([name]) => bars.some(({ kind }) => kind === name));
  const keys = kinds.map(([kind, text]) => [key(`bar ${kind}`), text]);
  const help = dim("Choose an event, or drag to narrow the dates");
  return html.figure({ class: "card" }, chartBox({ class: "timeline" }, draw), legend([...keys, help]));
}
