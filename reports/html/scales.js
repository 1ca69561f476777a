// From values and times to positions and ticks.

const TIME_STEPS = [1 / 1440, 1 / 288, 1 / 96, 1 / 24, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 7, 14].map(
  (d) => d * DAY,
);
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 1200];
const COLOURS = 6;
const RATIO_TICKS = [0.001, 0.01, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 11, 101, 1001];

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return [low, high];
}

/** A sentinel such as the largest float would overflow the arithmetic of an axis. */
const drawable = (value) => Math.min(Math.max(value, -1e300), 1e300);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const xy = (x, y) => `${x.toFixed(1)},${y.toFixed(1)}`;

/** With a margin at both ends, and never empty. */
function padded([low, high]) {
  const margin = Math.max(0.07 * (high - low), Math.abs(high) / 1000) || 1;
  return [low - margin, high + margin];
}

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

/** A vertical axis has `y` and `ticks`, which are [y, label]. Values are labelled in the series' shown unit. */
function valueAxis(range, pixels, { scale: factor = 1 } = {}, finest = 0) {
  const place = scale(range, pixels);
  const most = Math.max((pixels[0] - pixels[1]) / 32, 3);
  const ticks = numberTicks(
    range.map((end) => end * factor),
    most,
    finest,
  );
  return {
    y: (value) => place(drawable(value)),
    ticks: ticks.map(([value, label]) => [place(value / factor), label]),
  };
}

/** For ratios to a level, labelled in percent. Over a wide range, halving and doubling look alike. */
function ratioAxis([low, high], pixels) {
  const label = (ratio) => (ratio === 1 ? "0" : `${ratio > 1 ? "+" : ""}${number(100 * (ratio - 1))}%`);
  if (low > 0 && high / low > 3) {
    const place = scale(padded([low, high].map(Math.log)), pixels);
    const y = (ratio) => place(Math.log(Math.max(drawable(ratio), 1e-9)));
    const apart = (ratio, n) =>
      ratio === 1 || Math.abs(y(ratio) - y(RATIO_TICKS[n + (ratio < 1 ? 1 : -1)])) > 13;
    const ticks = RATIO_TICKS.filter(apart).map((ratio) => [y(ratio), label(ratio)]);
    return { y, ticks: ticks.filter(([at]) => at <= pixels[0] && at >= pixels[1]) };
  }
  const { y, ticks } = valueAxis(padded([low - 1, high - 1]), pixels, { scale: 100 });
  const inPercent = (text) => (/[1-9]/.test(text) ? `${text.startsWith("-") ? "" : "+"}${text}%` : "0");
  return { y: (ratio) => y(ratio - 1), ticks: ticks.map(([at, text]) => [at, inPercent(text)]) };
}
