// Writes numbers, times and names as people do.

export const NOTHING = "–";

const WHOLE = new Intl.NumberFormat();
const ROUNDED = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "short", timeStyle: "medium" });

/** @param {number} number */
export const whole = (number) => WHOLE.format(number);

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
export const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;

/**
 * In the greatest unit that it reaches.
 * @param {number | null} amount
 * @param {Record<string, number>} units from the greatest to the least
 */
function scaled(amount, units) {
  if (amount === null) return NOTHING;
  const isReached = (/** @type {[string, number]} */ [, size]) => amount >= size || size === 1;
  const [name, size] = Object.entries(units).find(isReached) ?? ["", 1];
  return `${ROUNDED.format(amount / size)} ${name}`;
}

/** @param {number | null} bytes */
export const memory = (bytes) => scaled(bytes, { GB: 1e9, MB: 1e6, kB: 1e3, B: 1 });

/** @param {number | null} micros */
export const latency = (micros) => scaled(micros, { s: 1e6, ms: 1e3, µs: 1 });

/** @param {number | null} seconds */
export const duration = (seconds) => scaled(seconds, { d: 86400, h: 3600, min: 60, s: 1 });

/**
 * With its date, unless that is today.
 * @param {string} time in RFC 3339
 */
export function clock(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return time;
  return (date.toDateString() === new Date().toDateString() ? TIME : DATE_AND_TIME).format(date);
}

/** @param {string} word such as `ALREADY_RUNNING` */
export const words = (word) => word.toLowerCase().replaceAll("_", " ");

/** @param {string} path */
export const folderName = (path) => path.split("/").findLast(Boolean) ?? path;
