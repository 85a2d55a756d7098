// Times, in the browser's zone.

import { html } from "./dom.js";

/** @typedef {string | number | Date} Instant */

/** @type {(options: Intl.DateTimeFormatOptions) => (at: Instant) => string} */
function formatter(options) {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (at) => format.format(new Date(at)).replace(",", "");
}

export const date = formatter({ day: "numeric", month: "short" });
export const day = formatter({ weekday: "short", day: "numeric", month: "short" });
export const clock = formatter({ hour: "2-digit", minute: "2-digit" });

/** @param {Instant} at */
export function moment(at) {
  const year = new Date(at).getFullYear();
  const isNear = year === new Date().getFullYear() || Math.abs(+new Date(at) - Date.now()) < 90 * 864e5;
  return `${day(at)}${isNear ? "" : ` ${year}`} ${clock(at)}`;
}

/** @param {Instant} at */
export const time = (at) => html("time", { datetime: new Date(at).toISOString() }, moment(at));

/** An opening time, rounded up so that the minute shown is never too early. @param {Instant} at */
export const openingMoment = (at) => moment(Math.ceil(+new Date(at) / 6e4) * 6e4);

/** @param {Instant} at */
export const opening = (at) => html("time", { datetime: new Date(at).toISOString() }, openingMoment(at));

/** Such as `3 h 20 min`. @param {number} seconds */
export function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return seconds > 0 ? `${Math.round(seconds)} s` : "0 min";
  if (hours < 1) return `${minutes} min`;
  if (hours < 24) return `${hours} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return `${Math.floor(hours / 24)} d${hours % 24 ? ` ${hours % 24} h` : ""}`;
}

/** Midnight, so many days from `now`. @type {(now: Instant, days: number) => number} */
export function midnight(now, days) {
  const at = new Date(now);
  return +new Date(at.getFullYear(), at.getMonth(), at.getDate() + days);
}

/** A status message, with its opening time in local terms. @param {string} message */
export function localised(message) {
  const local = (/** @type {string} */ at) => Number.isNaN(Date.parse(at)) ? at : openingMoment(at);
  return message.replace(/(?<=opens at )\d{4}-\d\d-\d\dT[\d:.]+Z/g, local);
}
