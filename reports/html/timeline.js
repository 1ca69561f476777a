// The overview's strip of events along time: regressions above the line, and improvements below it.

function timeline() {
  const events = scope.events().filter(([{ lead }]) => lead.series.timed && scope.holds(lead.time));
  if (!events.length) return null;
  const bars = events.flatMap(([event, changes]) =>
    [...Map.groupBy(changes, ({ kind }) => kind)].map(([kind, own]) => ({ event, kind, n: own.length })),
  );
  const tallest = extent(bars.map(({ n }) => n))[1];
  const draw = (node, width) => {
    const range = [Math.max(scope.from, report.span[0]), Math.min(scope.to, report.span[1])];
    const plot = new Plot(node, { width, height: 124, left: 0, range, timed: true });
    const line = 58;
    const marks = bars.map((bar) => {
      const height = Math.max(40 * Math.sqrt(bar.n / tallest), 3) * (bar.kind === "improvement" ? 0.9 : -1);
      const { event } = bar;
      const tip = [`Event ${event.number}: ${event.title}`, eventTime(event)];
      return {
        ...bar,
        x: plot.x(event.lead.time),
        y: line + height,
        tip,
        open: () => go(eventAddress(event)),
      };
    });
    const bar = ({ kind, event, x, y }) =>
      svg("path", { class: `bar ${kind} ${event.undone ? "undone" : ""}`, d: `M${x} ${line}V${y}` });
    const worst = marks.filter(({ event, kind }) => event.urgent && kind === event.kind).slice(0, 3);
    const label = ({ event, x, y }) => svg("text", { class: "middle", x, y: y - 4 }, event.number);
    plot.draw([[line, ""]], [marks.toReversed().map(bar), worst.map(label)]);
    plot.listen((x, y) => nearest(marks, x, y));
  };
  const keys = [
    [key("bar regression", "M8 1v12"), "series that regressed"],
    bars.some(({ kind }) => kind === "improvement") && [key("bar improvement", "M8 1v12"), "improved"],
    bars.some(({ kind }) => kind === "change") && [key("bar change", "M8 1v12"), "changed"],
    bars.some(({ kind }) => kind === "switch") && [key("bar switch", "M8 1v12"), "switched settings"],
    dim("Choose an event, or drag to narrow the dates"),
  ];
  return html("figure", { class: "card" }, chartBox({ class: "timeline" }, draw), legend(keys));
}
