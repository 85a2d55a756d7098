// When an environment is open.

/** @import { Calendar, GateName } from "./types.d.ts" */
/** @typedef {{ from: number, to: number, gates: GateName[] }} Closure */
import { el, html, svg } from "./dom.js";
import { gateLink, joined, state } from "./parts.js";
import { day, midnight, moment, openingMoment, time } from "./time.js";
import { blindSpots, isBlind, reasons, until } from "./verdict.js";

const DAYS = 14;
const HOURS = [0, 6, 12, 18];

/** The closed times of all its gates, with those that touch made one. @param {Calendar} calendar */
function closures({ timed }) {
  const spans = timed.flatMap((gate) =>
    gate.closed.map(([from, to]) => ({ from: Date.parse(from), to: to ? Date.parse(to) : Infinity, gate }))
  );
  /** @type {Closure[]} */
  const merged = [];
  for (const { from, to, gate } of spans.sort((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    if (!last || last.to < from) {
      merged.push({ from, to, gates: [gate] });
    } else {
      last.to = Math.max(last.to, to);
      if (!last.gates.includes(gate)) last.gates.push(gate);
    }
  }
  return merged;
}

/** Open, closed or unknown, and until when. @param {Calendar} calendar */
export function door(calendar) {
  const { verdict, isExempt } = calendar;
  if (isExempt) return state("idle", "Exempt");
  if (verdict.closed.length) return state("held", "Closed", until(verdict));
  if (isBlind(verdict)) return state("idle", "Unknown");
  const [first] = closures(calendar);
  return state("good", "Open", first && [" until ", time(first.from)]);
}

/** Why it is closed or unknown. @param {Calendar} calendar */
export const cause = ({ verdict }) => el("div.cause", reasons(verdict.closed), blindSpots(verdict));

/** @type {(calendar: Calendar, now: string) => Element} */
export function calendarCard(calendar, now) {
  const { verdict, timed } = calendar;
  const closed = closures(calendar).filter((span) => span.from < midnight(now, DAYS));
  const isHeldOtherwise = verdict.closed.some((found) =>
    !timed.some((gate) => gate.name === found.name && gate.namespace === found.namespace)
  );
  // What the clock leaves open is not known to be open while another gate is closed or unread.
  const rest = isBlind(verdict) || isHeldOtherwise ? "unknown" : "open";
  const days = Array.from({ length: DAYS }, (_, index) => dayRow(closed, rest, now, index));
  const axis = HOURS.map((hour) =>
    svg("text", { x: `${hour / 0.24}%`, y: 10 }, `${hour}`.padStart(2, "0") + ":00")
  );
  const listed = closed.map((span) => el("li", `${describe(span)}: `, joined(span.gates.map(gateLink))));
  return el(
    "article.card.calendar",
    el(
      "header",
      el("h3", calendar.environment, calendar.namespace && el("span.soft", ` for ${calendar.namespace}`)),
      door(calendar),
    ),
    cause(calendar),
    html("div.days", { "aria-hidden": "true" }, el("span"), svg("svg.axis", {}, axis), days),
    closed.length
      ? el(
        "details.small",
        el(
          "summary",
          "Closed by ",
          [...new Set(closed.flatMap((span) => span.gates))].map((gate) => gate.name).join(", "),
        ),
        el("ul", listed),
      )
      : !isBlind(verdict) && el("p.soft.small", "The clock closes nothing in these two weeks."),
    calendar.others.length > 0 &&
      el("p.soft.small", "Each release must also pass ", joined(calendar.others.map(gateLink)), "."),
  );
}

/** @param {Closure} closure */
const describe = ({ from, to }) =>
  to < Infinity ? `${moment(from)} to ${openingMoment(to)}` : `From ${moment(from)}`;

/** @type {(closed: Closure[], rest: "open" | "unknown", now: string, index: number) => Element[]} */
function dayRow(closed, rest, now, index) {
  const [start, end] = [midnight(now, index), midnight(now, index + 1)];
  // By the wall clock, as the axis is: a day on which the clocks change has 23 or 25 hours.
  const place = (/** @type {number} */ at) => {
    const local = new Date(at);
    return at <= start ? 0 : at >= end ? 100 : (local.getHours() + local.getMinutes() / 60) / 0.24;
  };
  /** @type {(kind: string, from: number, to: number, title: string) => Element} */
  const bar = (kind, from, to, title) =>
    svg(
      `rect.${kind}`,
      { x: `${place(from)}%`, width: `${Math.max(0, place(to) - place(from))}%`, height: "100%" },
      svg("title", {}, title),
    );
  const present = Date.parse(now);
  const bars = closed.filter((span) => span.from < end && span.to > start).map((span) =>
    bar("closed", span.from, span.to, `${describe(span)}: ${span.gates.map((gate) => gate.name).join(", ")}`)
  );
  const marks = HOURS.slice(1).map((hour) =>
    svg("rect.mark", { x: `${hour / 0.24}%`, width: 1, height: "100%" })
  );
  const cursor = index === 0 && svg("rect.now", { x: `${place(present)}%`, width: 2, height: "100%" });
  return [
    el(index ? "span" : "strong", index ? day(start) : "Today"),
    svg("svg.hours", {}, bar(rest, present, end, rest === "open" ? "Open" : "Unknown"), bars, marks, cursor),
  ];
}

/** @type {(kind: string, label: string) => Element} */
export const legend = (kind, label) =>
  el(
    "span.legend",
    svg("svg", { "aria-hidden": "true" }, svg(`rect.${kind}`, { width: "100%", height: "100%" })),
    label,
  );
