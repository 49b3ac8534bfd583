export const count = new Intl.NumberFormat("en").format;
export const brief = new Intl.NumberFormat("en", {notation: "compact", maximumSignificantDigits: 3}).format;
export const percent = share => Math.floor(100 * share + 1e-9) + "%";
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

const dates = new Intl.DateTimeFormat(undefined, {month: "short", day: "numeric", hour: "2-digit", minute: "2-digit"});
export const moment = time => dates.format(new Date(time));

export function span(seconds) {
  const s = Math.round(seconds);
  const two = (big, bigUnit, small, smallUnit) =>
    `${Math.floor(big)}${bigUnit} ${String(Math.floor(small)).padStart(2, "0")}${smallUnit}`;
  if (s >= 86400) return two(s / 86400, "d", s / 3600 % 24, "h");
  if (s >= 3600) return two(s / 3600, "h", s / 60 % 60, "m");
  if (s >= 60) return two(s / 60, "m", s % 60, "s");
  return (seconds < 1 ? seconds.toFixed(1) : s) + "s";
}

// from words a time by the server's clock, since the browser's may differ.
export function from(now, time) {
  const seconds = (new Date(time) - new Date(now)) / 1000;
  const text = Math.abs(seconds) < 60 ? "under a minute" : span(Math.abs(seconds)).replace(/ \d+s$/, "");
  return seconds > 0 ? "in " + text : text + " ago";
}
