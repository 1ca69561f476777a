// One sweep: its two lines, and the change at each step.

function sweepFigure(name, sweep) {
  const [{ series: first, label, tied }] = sweep;
  const numeric = isNumeric(name, sweep);
  const steps = sweep
    .map(({ series, fields, values }) => ({
      series,
      text: fields[name],
      values: values.map((value) => value && drawable((value * series.unitSize) / first.unitSize)),
    }))
    .sort((a, b) => (numeric ? a.text - b.text : byName(a.text, b.text)));
  const values = steps.flatMap((step) => step.values.filter((value) => value !== null));
  const [least, most] = [steps[0], steps.at(-1)].map((step) => Number(step.text));
  // A param that doubles at each step is spread evenly.
  const along = (step, n) =>
    !numeric ? n : least > 0 && most / least >= 8 ? Math.log(step.text) : Number(step.text);
  const draw = (node, width) => {
    const height = 220;
    const axis = valueAxis(padded(extent([0, ...values])), [height - 26, 22], first);
    const plot = new Plot(node, {
      width,
      height,
      left: labelsWidth(axis),
      right: width - 14,
      range: extent(steps.map(along)),
    });
    const marks = [0, 1].map((side) =>
      steps.flatMap((step, n) =>
        step.values[side] === null ? [] : { step, x: plot.x(along(step, n)), y: axis.y(step.values[side]) },
      ),
    );
    const line = (own, kind) =>
      own.length > 0 && [
        svg("path", { class: `line ${kind}`, d: `M${own.map(({ x, y }) => xy(x, y)).join(" ")}` }),
        markPath(`dots ${kind}`, own, "h0"),
      ];
    const spaced =
      (textOf, taken = -Infinity) =>
      (item) => {
        const [x, half] = [item.x, (textOf(item).length * LETTER_WIDTH) / 2];
        return x - half > taken && (taken = x + half + 2);
      };
    const sizes = marks[1]
      .filter(({ step }) => sweepChange(step))
      .filter(spaced(({ step }) => sweepChange(step)));
    const size = ({ step, x }) => {
      const {
        series,
        values: [before, after],
      } = step;
      const tone =
        changeIn(scope.event, series) && !view.has("before")
          ? changeIn(scope.event, series).kind
          : toneOf(series, percentChange(before, after));
      return svg(
        "text",
        { class: `middle size ${tone}`, x: Math.min(x, width - 24), y: 12 },
        sweepChange(step),
      );
    };
    const ticks = steps
      .map((step, n) => ({ x: plot.x(along(step, n)), tick: [along(step, n), step.text] }))
      .filter(spaced(({ tick }) => tick[1]));
    plot.draw(
      axis.ticks,
      [line(marks[0], "colour-rest dashed"), line(marks[1], "colour-0")],
      sizes.map(size),
      ticks.map(({ tick }) => tick),
    );
    plot.listen((...place) => {
      const { step, x, y } = nearest(marks.flat(), ...place);
      const figures = step.values
        .map((value) => (value === null ? "no run" : reading(value, first)))
        .join(" → ");
      return {
        x,
        y,
        tip: [`${name}=${step.text}`, joined([figures, sweepChange(step)])],
        open: () => go(seriesAddress(step.series)),
      };
    });
  };
  const together = screenAddress("together", { pick: sweep.map(({ series }) => series.id) });
  return html(
    "figure",
    { class: "card" },
    html("h3", {}, html("a", { href: together, class: "item" }, seriesName({ ...first, label }))),
    chartBox({ class: "sweep" }, draw),
    html(
      "figcaption",
      { class: "dim" },
      joined([
        `${first.shownUnit ?? first.metric} against ${name}`,
        tied.length && `${tied.join(", ")} also ${tied.length > 1 ? "vary" : "varies"}`,
        first.direction && `${first.direction} is better`,
      ]),
    ),
  );
}

function sweepChange({ values: [before, after] }) {
  const pct = percentChange(before, after);
  return pct ? signed(pct) : "";
}
