// When an environment is open.

/** @import { Calendar, GateName } from "./types.d.ts" */
/** @typedef {{ from: number, to: number, gates: GateName[] }} Closure */
import { el, html, svg } from "./dom.js";
import { gateLink, joined, state } from "./parts.js";
import { day, midnight, moment, time } from "./time.js";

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

/** The gates that hold every release now. @type {(calendar: Calendar, now: string) => GateName[]} */
export const closedNow = ({ timed, others }, now) => [
  ...timed.filter(({ closed }) => closed.length && Date.parse(closed[0][0]) <= Date.parse(now)),
  ...others.filter((gate) => gate.isClosed),
];

/**
 * Open or closed, and until when. A gate that the user may not read could be closed.
 * @type {(calendar: Calendar, now: string, isBlind: boolean) => Element}
 */
export function door(calendar, now, isBlind) {
  const [first] = closures(calendar);
  const horizon = midnight(now, DAYS + 1);
  const isOpen = !closedNow(calendar, now).length;
  if (isOpen && isBlind) return state("idle", "Unknown");
  if (isOpen) return state("good", "Open", first && [" until ", time(first.from)]);
  // Past the horizon, another gate may have closed meanwhile.
  const isKnown = !calendar.others.some((gate) => gate.isClosed) && first.to < Infinity;
  return state(
    "held",
    "Closed",
    isKnown && [first.to < horizon ? " until " : " until at least ", time(first.to)],
  );
}

/** @type {(calendar: Calendar, now: string, isBlind: boolean) => Element} */
export function calendarCard(calendar, now, isBlind) {
  const closed = closures(calendar).filter((span) => span.from < midnight(now, DAYS));
  const days = Array.from({ length: DAYS }, (_, index) => dayRow(closed, now, index));
  const axis = HOURS.map((hour) =>
    svg("text", { x: `${hour / 0.24}%`, y: 10 }, `${hour}`.padStart(2, "0") + ":00")
  );
  const listed = closed.map((span) => el("li", `${describe(span)}: `, joined(span.gates.map(gateLink))));
  return el(
    "article.card.calendar",
    el(
      "header",
      el("h3", calendar.environment, calendar.namespace && el("span.soft", ` for ${calendar.namespace}`)),
      door(calendar, now, isBlind),
    ),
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
      : el("p.soft.small", "The clock closes nothing in these two weeks."),
    calendar.others.length > 0 &&
      el("p.soft.small", "Each release must also pass ", joined(calendar.others.map(gateLink)), "."),
  );
}

/** @param {Closure} closure */
const describe = ({ from, to }) =>
  to < Infinity ? `${moment(from)} to ${moment(to)}` : `From ${moment(from)}`;

/** @type {(closed: Closure[], now: string, index: number) => Element[]} */
function dayRow(closed, now, index) {
  const [start, end] = [midnight(now, index), midnight(now, index + 1)];
  const place = (/** @type {number} */ at) => 100 * Math.min(1, Math.max(0, (at - start) / (end - start)));
  /** @type {(kind: string, from: number, to: number, title: string) => Element} */
  const bar = (kind, from, to, title) =>
    svg(
      `rect.${kind}`,
      { x: `${place(from)}%`, width: `${place(to) - place(from)}%`, height: "100%" },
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
    svg("svg.hours", {}, bar("open", present, end, "Open"), bars, marks, cursor),
  ];
}

/** @type {(kind: string, label: string) => Element} */
export const legend = (kind, label) =>
  el(
    "span.legend",
    svg("svg", { "aria-hidden": "true" }, svg(`rect.${kind}`, { width: "100%", height: "100%" })),
    label,
  );
