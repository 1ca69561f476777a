// A metric against a param, such as throughput against concurrency, before and after.

const FIRST_SWEEPS = 6;

/** What before and after mean in this view. `of(series)` gives the two `values`, and the run that they are `at`. */
function sweepSides() {
  const { event } = scope;
  const texts = [view.get("before"), view.get("after")];
  if (texts.every(Boolean)) {
    const sides = texts.map(readSide);
    const of = (series) => {
      const [before, after] = sides.map((side) => onSide(series, side));
      return { values: [before.value, after.value], at: after.last ?? before.last };
    };
    return { problem: sides.find((side) => side.problem)?.problem, names: texts, of };
  }
  if (event) {
    const names = ["before", "after"].map((side) => `${side} event ${event.number}`);
    return { names, of: (series) => aroundEvent(event, series) };
  }
  const ends = (series) => [0, -1].map((end) => scope.positions(series).at(end));
  return { names: ["first run in view", "last run"], of: (series) => twoRuns(series, ends(series)) };
}

function twoRuns(series, [first, last]) {
  return {
    values: [first === last ? null : (series.values[first] ?? null), series.values[last] ?? null],
    at: last,
  };
}

/** The two levels of a series that is in the event. For another, its runs on each side, if it has both. */
function aroundEvent(event, series) {
  const change = changeIn(event, series);
  if (change && !change.ofStatuses) return { values: [change.before, change.after], at: change.at };
  const { lead } = event;
  const first = change?.at ?? (series.timed ? series.at.findIndex((time) => time >= lead.time) : lead.at);
  return first > 0 && first < series.length ? twoRuns(series, [first - 1, first]) : {};
}

/** The chosen series first, then the others in view, each with its two values and its fields at that time. */
function sweepSteps(chosen, sides) {
  const wanted = new Set(chosen);
  return [...new Set([...chosen, ...scope.series])].flatMap((series) => {
    const { values, at } = series.band?.length ? sides.of(series) : {};
    return values?.some((value) => value !== null)
      ? { series, values, fields: fieldsAt(series, at), chosen: wanted.has(series) }
      : [];
  });
}

/** The fields that vary with `name` and have one value for each of its values, as a number of prompts may. */
function fieldsTiedTo(name, steps) {
  const distinct = (...names) =>
    new Set(steps.map(({ fields }) => JSON.stringify(names.map((one) => fields[one])))).size;
  const others = new Set(steps.flatMap(({ fields }) => Object.keys(fields)));
  return [...others].filter(
    (other) => other !== name && distinct(other) > 1 && distinct(name, other) === distinct(name),
  );
}

/** Steps that differ only in the field `name`, and those `tied` to it, make one sweep. It needs a chosen series. */
function sweepsAlong(name, steps) {
  const stating = steps.filter(({ fields }) => Object.hasOwn(fields, name));
  const familyOf = ({ series }) => JSON.stringify([series.model, series.metric, series.dimension]);
  const families = Map.groupBy(stating, familyOf);
  const tiedIn = new Map([...families].map(([family, own]) => [family, fieldsTiedTo(name, own)]));
  const keyed = stating.map((step) => {
    const tied = tiedIn.get(familyOf(step));
    const fixed = Object.entries(step.fields).filter(([other]) => other !== name && !tied.includes(other));
    return { ...step, tied, label: fieldsInWords(Object.fromEntries(fixed)) };
  });
  const sweeps = Map.groupBy(keyed, (step) => familyOf(step) + step.label);
  return [...sweeps.values()].filter((sweep) => sweep.length > 1 && sweep[0].chosen);
}

const isNumeric = (name, steps) => steps.every(({ fields }) => Number.isFinite(Number(fields[name])));

/** The fields to plot against: numbers first, then the one that most steps have. */
function sweepAxes(steps) {
  const names = new Set(steps.flatMap(({ fields }) => Object.keys(fields)));
  const found = [...names]
    .map((name) => [name, sweepsAlong(name, steps).flat()])
    .filter(([, own]) => own.length);
  return found
    .sort((a, b) => isNumeric(...b) - isNumeric(...a) || b[1].length - a[1].length)
    .map(([name]) => [name, name]);
}

function sweepScreen() {
  const chosen = changedFirst();
  if (!chosen.length) return nothingInView();
  const sides = sweepSides();
  const steps = sides.problem ? [] : sweepSteps(chosen, sides);
  const axes = sweepAxes(steps);
  const name = chosenOption("by", axes);
  const sweeps = sweepsAlong(name, steps);
  const [shown, more] = cut("sweeps", FIRST_SWEEPS, sweeps);
  const keys = [
    [key("line colour-rest dashed", "M1 7h14"), sides.names[0]],
    [key("line colour-0", "M1 7h14"), sides.names[1]],
    dim(count(sweeps.length, "sweep")),
  ];
  const none = sides.problem
    ? notice(sides.problem)
    : aside(
        "A sweep plots series that differ in one param or setting, such as concurrency. No series in view do.",
      );
  return [
    html("h1", {}, "Sweep", scope.event && ` of event ${scope.event.number}`),
    controls(
      choice("Against", "by", axes),
      sideInputs([view.get("before"), view.get("after")], sideChoices(chosen)),
    ),
    sweeps.length
      ? [
          legend(keys),
          html(
            "div",
            { class: "sweeps" },
            shown.map((sweep) => sweepFigure(name, sweep)),
          ),
          more,
        ]
      : none,
  ];
}
