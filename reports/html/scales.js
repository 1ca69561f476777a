// From values, times and runners to positions, ticks and colours.

const DAY = 86_400_000;
const TIME_STEPS = [1 / 1440, 1 / 288, 1 / 96, 1 / 24, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 7, 14].map(
  (d) => d * DAY,
);
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 1200];
const COLOURS = 6;
const COLOUR_FIELDS = { runner: "runner", runner_type: "runner type", gpu: "GPU", variant: "variant" };

function extent(values) {
  return values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
}

/** A sentinel such as the largest float would overflow the arithmetic of an axis. */
const drawable = (value) => Math.min(Math.max(value, -1e300), 1e300);

function scale([low, high], [from, to]) {
  return (value) => (low === high ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from));
}

function multiples(step, [low, high]) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/** At most about `most` round values, each with its label. */
function numberTicks(range, most, finest = 0) {
  const rough = Math.max((range[1] - range[0]) / most, finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const decimals = Math.max(-Math.floor(Math.log10(step) + 1e-9), 0);
  const label = (value) =>
    decimals > 8 || Math.abs(value) >= 1e7
      ? Number(value.toPrecision(12))
          .toExponential()
          .replace(/e\+0$|\+/, "")
      : (value || 0).toLocaleString("en-US", {
          minimumFractionDigits: decimals,
          maximumFractionDigits: decimals,
        });
  return multiples(step, range).map((value) => [value, label(value)]);
}

function timeTicks(range, most) {
  const rough = (range[1] - range[0]) / most;
  const date = (time, parts) => new Date(time).toLocaleDateString("en-US", { timeZone: "UTC", ...parts });
  const step = TIME_STEPS.find((step) => step >= rough);
  if (step) {
    const label = (time) =>
      time % DAY ? minute(time).slice(-5) : date(time, { month: "short", day: "numeric" });
    return multiples(step, range).map((time) => [time, label(time)]);
  }
  const months = range.map((time) => new Date(time).getUTCFullYear() * 12 + new Date(time).getUTCMonth());
  const stride = MONTH_STEPS.find((n) => n * 30 * DAY >= rough) ?? MONTH_STEPS.at(-1);
  return multiples(stride, [months[0] + 1, months[1]])
    .map((month) => Date.UTC(Math.floor(month / 12), month % 12))
    .map((time) => [time, date(time, { month: "short", year: "numeric" })]);
}

/** The vertical axis of a series of numbers, with the histogram's bins along it. */
function valueAxis(series, runs, [bottom, top]) {
  const values = runs.map((run) => drawable(run.value));
  const [least, most] = extent(values);
  const corners = series.band.slice(
    series.band.findLastIndex(([at]) => at < runs[0].run),
    series.band.findIndex(([at]) => at + 1 >= runs.at(-1).run) + 1,
  );
  let [low, high] = extent([
    least,
    most,
    ...corners.flatMap(([, level, half]) => [level - half, level + half].map(drawable)),
  ]);
  const span = Math.max(high - low, Math.abs(high) / 1000) || 1;
  // A threshold far from every run would flatten them, so it is then only named at the edge.
  const gate = series.threshold?.value;
  if (gate > low - 3 * span && gate < high + 3 * span) [low, high] = extent([low, high, gate]);
  const margin = Math.max(high - low, span) * (high - low < span ? 0.5 : 0.07);
  const range = [low - margin, high + margin];
  const place = scale(range, [bottom, top]);
  const y = (value) => place(drawable(value));
  const fewest = Math.ceil((24 * (most - least)) / (range[1] - range[0]));
  const n = Math.max(Math.min(fewest, Math.ceil(2 * Math.sqrt(runs.length))), 1);
  const width = (most - least) / n;
  const bins = Array.from({ length: n }, (_, k) => {
    const [from, to] = [least + k * width, least + (k + 1) * width];
    const name = width ? `${number(from)} to ${number(to)}` : number(from);
    return { name, middle: y((from + to) / 2), height: Math.max(y(from) - y(to), 5), runs: 0 };
  });
  for (const value of values) bins[Math.min(Math.floor((value - least) / (width || 1)), n - 1)].runs += 1;
  const finest = series.unit === "count" && values.every(Number.isInteger) ? 1 : 0;
  const ticks = numberTicks(range, 7, finest).map(([value, label]) => [y(value), label]);
  return { y, ticks, bins, of: (point) => (point.value == null ? bottom : y(point.value)) };
}

/** The vertical axis of a series of statuses: a lane for each, with the failures lowest. */
function statusAxis(series, runs, [bottom, top]) {
  const fails = (status) => series.failures.includes(status);
  const lanes = [...new Set(series.runs.map((run) => run.status))].sort((a, b) => fails(b) - fails(a));
  const y = scale([-0.5, lanes.length - 0.5], [bottom, top]);
  const bins = lanes.map((name, lane) => ({
    name,
    middle: y(lane),
    height: Math.min(y(0) - y(1), 18),
    runs: runs.filter((run) => run.status === name).length,
  }));
  const ticks = bins.map(({ name, middle }) => [middle, name.length > 16 ? name.slice(0, 15) + "…" : name]);
  return { ticks, bins, of: (point) => y(lanes.indexOf(point.status)) };
}

function groupBy(points, field) {
  const groups = new Map();
  for (const point of points) {
    const name = point[field] ?? null;
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(point);
  }
  return groups;
}

/** The fields that can colour these points. One whose values hardly repeat, as one-use runners', comes last. */
function colourFields(points) {
  const churns = (field) => groupBy(points, field).size > Math.max(COLOURS, points.length / 2);
  const stated = Object.keys(COLOUR_FIELDS).filter((field) => points.some((point) => point[field]));
  return stated.sort((a, b) => churns(a) - churns(b));
}

/** The commonest values of a field get a colour each, and the rest share grey. */
function colourGroups(points, field) {
  if (!field) return [{ colour: "colour-0", points }];
  const groups = [...groupBy(points, field)].map(([name, points]) => ({ name, points }));
  const named = groups.filter((group) => group.name).sort((a, b) => b.points.length - a.points.length);
  const own = named.slice(0, COLOURS).sort((a, b) => a.name.localeCompare(b.name));
  const rest = groups.filter((group) => !own.includes(group));
  const name = named.length > COLOURS ? count(rest.length, "other") : "not stated";
  const grey = rest.length
    ? [{ name, colour: "colour-rest", points: rest.flatMap((group) => group.points) }]
    : [];
  return [...own.map((group, n) => ({ ...group, colour: `colour-${n}` })), ...grey];
}
