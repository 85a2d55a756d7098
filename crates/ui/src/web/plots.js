// Deployment frequency, failure rate and time to restore, over four weeks.

/** @import { Child, Deployment } from "./types.d.ts" */
import { legend } from "./calendar.js";
import { el, svg } from "./dom.js";
import { count } from "./parts.js";
import { date, day, duration, midnight, moment } from "./time.js";

const DAYS = 28;
const WEEK = 7;
/** The top and the foot of the plotted area, in pixels. Across, all is in per cent. */
const [TOP, FOOT] = [18, 104];

/** @type {(value: number, most: number) => number} */
const rise = (value, most) => (FOOT - TOP) * value / most;

/** @param {number} days From the start of the period. */
const across = (days) => `${100 * days / DAYS}%`;

/** @param {Deployment[]} deployments */
const failures = (deployments) => deployments.filter((deployment) => deployment.failed).length;

/** @type {(part: number, whole: number) => string} */
const share = (part, whole) => `${Math.round(100 * part / whole)}%`;

/** @type {(all: Deployment[], now: string) => Element} */
export function plots(all, now) {
  const start = (/** @type {number} */ index) => midnight(now, index - DAYS + 1);
  /** @type {(from: number, to: number) => Deployment[]} */
  const between = (from, to) =>
    all.filter(({ at }) => start(from) <= Date.parse(at) && Date.parse(at) < start(to));
  const recent = between(0, DAYS);
  const weeks = Array.from({ length: DAYS / WEEK }, (_, index) => index * WEEK);

  /** @type {(title: string, figure: string, caption: Child, top: string, marks: Child) => Element} */
  const plot = (title, figure, caption, top, marks) =>
    el(
      "figure.card.plot",
      el("figcaption", el("h3", title), el("span.figure", figure), el("p.soft.small", caption)),
      svg(
        "svg",
        { role: "img", "aria-label": `${title} over four weeks: ${figure}` },
        top && [svg("line.grid", { x2: "100%", y1: TOP, y2: TOP }), svg("text", { y: TOP - 5 }, top)],
        marks,
        svg("line", { x2: "100%", y1: FOOT, y2: FOOT }),
        weeks.map((week) => svg("text", { x: across(week), y: FOOT + 16 }, date(start(week)))),
      ),
    );

  const days = Array.from({ length: DAYS }, (_, index) => between(index, index + 1));
  const busiest = Math.max(1, ...days.map((day) => day.length));
  const daily = days.map((found, index) => {
    const [whole, failed] = [rise(found.length, busiest), rise(failures(found), busiest)];
    const box = { x: across(index + 0.15), width: across(0.7), y: FOOT - whole };
    const title = svg(
      "title",
      {},
      `${day(start(index))}: ${count(found.length, "release")}, ${failures(found)} failed`,
    );
    return svg(
      "g",
      {},
      title,
      svg("rect.bar", { ...box, height: whole }),
      svg("rect.failed", { ...box, height: failed }),
    );
  });

  const rates = weeks.map((week) => between(week, week + WEEK));
  const worst = Math.max(0.25, ...rates.map((week) => failures(week) / (week.length || 1)));
  const weekly = rates.map((found, index) => {
    const height = rise(failures(found) / (found.length || 1), worst);
    const label = found.length ? share(failures(found), found.length) : "none";
    return [
      svg("rect.failed", { x: across(index * WEEK + 1.5), width: across(4), y: FOOT - height, height }),
      svg("text.value", { x: across(index * WEEK + 3.5), y: FOOT - height - 5 }, label),
    ];
  });

  const restores = recent.flatMap(({ at, restoreSeconds }) =>
    restoreSeconds === null ? [] : [{ at, seconds: restoreSeconds }]
  );
  const lengths = restores.map((restore) => restore.seconds).sort((a, b) => a - b);
  const median = (lengths[(lengths.length - 1) >> 1] + lengths[lengths.length >> 1]) / 2;
  const longest = lengths.at(-1) || 1;
  const pins = restores.map(({ at, seconds }) => {
    const x = across(DAYS * (Date.parse(at) - start(0)) / (start(DAYS) - start(0)));
    const y = FOOT - rise(seconds, longest);
    const title = svg("title", {}, `${moment(at)}: ${duration(seconds)}`);
    return svg(
      "g.pin",
      {},
      title,
      svg("line", { x1: x, x2: x, y1: FOOT, y2: y }),
      svg("circle", { cx: x, cy: y, r: 4 }),
    );
  });

  const failed = failures(recent);
  return el(
    "div.plots",
    plot(
      "Deployment frequency",
      `${+(recent.length / weeks.length).toFixed(1)} a week`,
      [legend("bar", count(recent.length, "release")), failed > 0 && legend("failed", `${failed} failed`)],
      `${busiest} a day`,
      daily,
    ),
    plot(
      "Failure rate",
      recent.length ? share(failed, recent.length) : "–",
      `${failed} of ${count(recent.length, "release")}, by week`,
      "",
      weekly,
    ),
    plot(
      "Time to restore",
      lengths.length ? duration(median) : "–",
      lengths.length
        ? `median of ${count(lengths.length, "failure")}`
        : failed
        ? "not restored yet"
        : "nothing failed",
      lengths.length ? duration(longest) : "",
      pins,
    ),
  );
}
