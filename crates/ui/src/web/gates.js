// Gates, overrides and the calendar.

/** @import { Child, Context, Gate, Gates, Override, Page } from "./types.d.ts" */
import { calendarCard, legend } from "./calendar.js";
import { el, html } from "./dom.js";
import {
  appAddress,
  count,
  empty,
  environmentChoice,
  gateAddress,
  heading,
  joined,
  more,
  note,
  pager,
  request,
  search,
  section,
  state,
  table,
  tabs,
  violator,
} from "./parts.js";
import { hidesGates, obstacle } from "./status.js";
import { duration, time } from "./time.js";

const TABS = { all: "All", release: "Release gates", rule: "Rules", violated: "Violated" };
const REPORTS = "reports.openreports.io";

/** @type {Page} */
export const gates = {
  title: (params) => params.get("name") ?? "Gates",
  async draw(context) {
    const { params, status } = context;
    const data = /** @type {Gates} */ (await request(`/api/gates?${params}`));
    const unaudited = obstacle(status, REPORTS);
    const list = [
      unaudited && data.counts.rule > 0 && note("idle", `Violations cannot be shown. ${unaudited}`),
      data.omitted > 0 &&
      note(
        "idle",
        `The Reports had no room for ${count(data.omitted, "more violation")}. `,
        el("code", "tidegate audit"),
        " lists all.",
      ),
      data.gates.length
        ? el("div.card", data.gates.map((entry) => gate(entry, !unaudited)))
        : nothing(context),
    ];
    if (params.has("name")) {
      return [
        heading([html("a", { href: "/gates" }, "Gates"), el("span.soft", " / "), params.get("name")], null),
        el("div.stack", list),
      ];
    }
    const { calendars, overrides, now } = data;
    const isSearch = params.has("q");
    return [
      heading(
        "Gates",
        "What a change must pass, and when.",
        search(params, "Search gates, workloads"),
        environmentChoice(params, data.environments),
      ),
      el(
        "div.split",
        el("div", tabs(params, TABS, data.counts), el("div.stack", list), pager(params, data.paging, "gate")),
        el(
          "aside",
          section(
            "The next two weeks",
            calendars.total > 0 && [legend("open", "Open"), legend("closed", "Closed")],
            el(
              "div.stack",
              calendars.items.map((calendar) => calendarCard(calendar, now, hidesGates(status))),
            ),
            more(calendars, "calendar"),
            !calendars.total &&
              el(
                "p.soft",
                `No enforced release gate guards ${params.get("environment") ?? "any environment"}.`,
              ),
          ),
          section(
            "Overrides in force",
            isSearch && "not narrowed by the search",
            overrides.total
              ? el("div.card", overrides.items.map((entry) => override(entry, now)))
              : el("p.soft", obstacle(status, "gateoverrides.tidegate.io") ?? "None."),
            more(overrides, "override"),
          ),
        ),
      ),
    ];
  },
};

/** @param {Context} context */
function nothing({ params, status }) {
  const reason = obstacle(status, "policygates.kardinal.io");
  if (reason) return empty("No gates can be shown", reason);
  if (params.size) return empty("No gate matches", html("a", { href: "/gates" }, "Show all gates"));
  const link = html("a", { href: "/playground" }, "playground");
  return empty(
    "There are no gates yet",
    "Every release passes. Try a gate in the ",
    link,
    ", then apply it with kubectl.",
  );
}

/** @type {(gate: Gate, isAudited: boolean) => Element} */
function condition({ invalid, unaudited, open, until, role, violations }, isAudited) {
  const change = until && [" until ", time(until)];
  if (invalid) return state("bad", "Invalid");
  if (violations.total) return state("bad", count(violations.total, "violation"));
  if (open !== null) return open ? state("good", "Open", change) : state("held", "Closed", change);
  if (role !== "rule") return state("idle", "Judged at each release");
  return isAudited && !unaudited ? state("good", "No violations") : state("idle", "Judged at each write");
}

/** @type {(gate: Gate, isAudited: boolean) => Element} */
function gate(entry, isAudited) {
  const { spec, environments, violations } = entry;
  const variables = (spec.variables ?? []).map((each) =>
    `// variables.${each.name} = ${each.expression.trim()}\n`
  );
  const isSelective = spec.selector || spec.match?.objectSelector || spec.match?.namespaceSelector;
  const reach = [
    `${entry.scope} ${entry.role}${entry.scope === "team" ? ` of ${entry.namespace}` : ""}`,
    environments ? `in ${environments.join(", ") || "no environment"}` : "in every environment",
    spec.match?.kinds?.length && `on ${spec.match.kinds.join(", ")}`,
    isSelective && "narrowed by labels",
    spec.timezone,
  ];
  const rows = violations.items.map((
    each,
  ) => [html("a", { href: appAddress(each.app) }, violator(each)), each.message]);
  const isCut = violations.total > rows.length;
  return el(
    "article.gate",
    el(
      "header",
      el(
        "h3",
        html("a", { href: gateAddress(entry), "data-row": true }, entry.name),
        el(`span.tag.${entry.mode}`, entry.mode),
      ),
      condition(entry, isAudited),
    ),
    el("p.soft.small", joined(reach, " · ")),
    el("pre", el("span.soft", variables), spec.expression.trim()),
    el("p", entry.reason || spec.message),
    entry.invalid && note("bad", `It fails wherever it applies: ${entry.invalid}`),
    entry.warnings.map((text) => note("held", text)),
    entry.unaudited && el("p.soft.small", `Not audited: ${entry.unaudited}`),
    rows.length > 0 && table(["Workload", "Violation"], rows),
    isCut &&
      el(
        "p.small",
        html("a", { href: gateAddress(entry) }, `${rows.length} of ${count(violations.total, "violation")}`),
      ),
  );
}

/** @type {(override: Override, now: string) => Child} */
function override(entry, now) {
  const left = duration((Date.parse(entry.until) - Date.parse(now)) / 1000);
  const place = joined([entry.app, entry.namespace ?? (entry.environment || "every environment")], " in ");
  return el(
    "article.override",
    el("header", el("h3", place), state("busy", `${left} left`)),
    el("p", entry.reason),
    el(
      "p.soft.small",
      `Opens ${entry.gates.join(", ") || "every overridable gate"} until `,
      time(entry.until),
      entry.by && ` · by ${entry.by}`,
    ),
  );
}
