// The vertical axis of one series' chart, with its histogram's bins, and the colours of its points.

function numbersAxis(series, threshold, points, pixels) {
  const measured = points.filter((point) => point.value !== null);
  const values = measured.map((point) => drawable(point.value));
  const [least, most] = extent(values);
  const corners = series.band.slice(
    Math.max(
      series.band.findLastIndex(([at]) => at <= points[0].position),
      0,
    ),
    series.band.findIndex(([at]) => at >= points.at(-1).position) + 1 || undefined,
  );
  const edges = corners.flatMap(([, level, half]) => [level - half, level + half].map(drawable));
  let [low, high] = values.length + edges.length ? extent([...values, ...edges]) : [0, 1];
  if (least >= 0) low = Math.max(low, 0);
  const span = Math.max(high - low, Math.abs(high) / 1000) || 1;
  // A threshold far from every run would flatten them, so it is then only named at the edge.
  const gate = threshold?.value;
  if (gate > low - 3 * span && gate < high + 3 * span) [low, high] = extent([low, high, gate]);
  const range = padded([low, high]);
  const finest = series.unit === "count" && values.every(Number.isInteger) ? 1 : 0;
  const { y, ticks } = valueAxis(range, pixels, series, finest);
  const fewest = Math.ceil((24 * (most - least)) / (range[1] - range[0]));
  const n = values.length && clamp(fewest, 1, Math.ceil(2 * Math.sqrt(values.length)));
  const width = (most - least) / n;
  const bins = Array.from({ length: n }, (_, k) => {
    const [from, to] = [least + k * width, least + (k + 1) * width];
    const name = [...new Set([from, to])].map((end) => reading(end, series)).join(" to ");
    return { name, middle: y((from + to) / 2), height: Math.max(y(from) - y(to), 5), runs: 0 };
  });
  for (const value of values) bins[Math.min(Math.floor((value - least) / (width || 1)), n - 1)].runs += 1;
  return { y, ticks, bins, of: (point) => (point.value === null ? pixels[0] : y(point.value)) };
}

/** A lane for each status, with the failures lowest. */
function statusAxis(series, points, pixels) {
  const fails = (status) => series.failures.includes(status);
  const lanes = [...new Set(series.statuses)].sort((a, b) => fails(b) - fails(a));
  const y = scale([-0.5, lanes.length - 0.5], pixels);
  const bins = lanes.map((name, lane) => ({
    name,
    middle: y(lane),
    height: Math.min(y(0) - y(1), 18),
    runs: points.filter((point) => point.status === name).length,
  }));
  const ticks = bins.map(({ name, middle }) => [middle, name.length > 16 ? name.slice(0, 15) + "…" : name]);
  return { ticks, bins, of: (point) => y(lanes.indexOf(point.status)) };
}

const byField = (points, name) => Map.groupBy(points, (point) => ownValue(point.job.fields, name));

/** The fields that can colour these points. Those that never vary, or hardly repeat, come last. */
function colourFields(points) {
  const names = new Set(points.flatMap((point) => Object.keys(point.job.fields)));
  const dullness = (n) => (n > Math.max(COLOURS, points.length / 2) ? 2 : Number(n === 1));
  const ranked = [...names].map((name) => [dullness(byField(points, name).size), name]);
  return ranked.sort(([a], [b]) => a - b).map(([, name]) => name);
}

/** The commonest values of a field get a colour each, and the rest share grey. */
function colourGroups(points, field) {
  if (!field) return [{ colour: "colour-0", points }];
  const groups = [...byField(points, field)].map(([name, points]) => ({ name, points }));
  const named = groups.filter((group) => group.name).sort((a, b) => b.points.length - a.points.length);
  const own = named.slice(0, COLOURS).sort((a, b) => byName(a.name, b.name));
  const rest = groups.filter((group) => !own.includes(group));
  const name = named.length > COLOURS ? count(rest.length, "other") : "not stated";
  const grey = rest.length
    ? [{ name, colour: "colour-rest", points: rest.flatMap((group) => group.points) }]
    : [];
  return [...own.map((group, n) => ({ ...group, colour: `colour-${n}` })), ...grey];
}
