// Arithmetic that the charts and the tables share.

export const DAY = 86_400_000;

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return [low, high];
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A sentinel such as the largest float would overflow the arithmetic of an axis. */
export const drawable = (value) => clamp(value, -1e300, 1e300);

/** With a margin at both ends, and never empty. */
export function padded(/** @type {number[]} */ [low, high]) {
  const margin = Math.max(0.07 * (high - low), Math.abs(high) / 1000) || 1;
  return [low - margin, high + margin];
}

/** Null where a side has no number, or the change is from zero. */
export function percentChange(before, after) {
  if (before == null || after == null) return null;
  return before === after ? 0 : before ? (100 * (after - before)) / Math.abs(before) : null;
}
