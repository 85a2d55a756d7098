// An app's timeline: what waits, and then its releases and denials.

/** @import { App, Cell, Child, Entry, Release } from "./types.d.ts" */
import { entry } from "./activity.js";
import { overrideUse } from "./cell.js";
import { el, html } from "./dom.js";
import { gateLink, icon, joined, note } from "./parts.js";
import { localised, time } from "./time.js";
import { until } from "./verdict.js";

/** @type {(app: App, denials: Entry[]) => Element[]} */
export function timeline({ cells, releases, paging }, denials) {
  const times = releases.map(({ record }) => Date.parse(record.releasedAt));
  // Each page of releases has the denials of its own time.
  const newest = paging.page > 1 ? Math.max(...times) : Infinity;
  const oldest = paging.page < paging.pages ? Math.min(...times) : -Infinity;
  const denied = denials.filter(({ type }) => type === "denial")
    .map((denial) => ({ at: Date.parse(denial.at), item: entry(denial) }))
    .filter(({ at }) => oldest <= at && at <= newest);
  const released = releases.map((found, index) => ({ at: times[index], item: release(found) }));
  const past = [...denied, ...released].sort((a, b) => b.at - a.at).map(({ item }) => item);
  return [...(paging.page > 1 ? [] : cells.items.flatMap(waiting)), ...past];
}

/** @param {Cell} cell */
function waiting({ environment, workloads, firstReleases, flows }) {
  /** @type {(version: string, cause: Child) => Element} */
  const item = (version, cause) =>
    el(
      "li.waiting",
      el("time", "Now"),
      el("span.dot", icon("held")),
      el(
        "div",
        el("div.line", el("span.held", "Waiting"), el("span.version", version), el("span.tag", environment)),
        el("p.small", cause),
      ),
    );
  const held = flows.items.filter((flow) => flow.tone === "held");
  const ahead = [...workloads.items, ...firstReleases.items].flatMap(({ ahead, next }) =>
    ahead && next?.closed.length && !held.some((flow) => flow.version === ahead.version)
      ? [item(ahead.version, ["Held by ", joined(next.closed.map(gateLink)), until(next)])]
      : []
  );
  return [...held.map((flow) => item(flow.version || flow.name, localised(flow.message))), ...ahead];
}

/** @param {Release} release */
function release({ environment, namespace, workload, tone, state: word, record }) {
  const author = record.seeded ? "found at install" : record.releasedBy && `by ${record.releasedBy}`;
  const overrides = (record.overrides ?? []).map((used) => note("held", overrideUse(used)));
  return el(
    "li",
    time(record.releasedAt),
    el("span.dot", icon(tone)),
    el(
      "div",
      el(
        "div.line",
        html("span.version", { title: record.images.join("\n") }, record.version || "no version"),
        el("span.tag", environment),
        el(`span.${tone}`, word),
        el("span.soft.small", joined([`${namespace}/${workload.name}`, author], " ")),
      ),
      record.message && el("p.small", record.message),
      overrides,
    ),
  );
}
