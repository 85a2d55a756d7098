// Gates, overrides and the calendar.

/** @import { Audit, Child, Context, Exception, Gate, Gates, Override, Page } from "./types.d.ts" */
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
  violationCount,
  violator,
} from "./parts.js";
import { isPartial, obstacle } from "./status.js";
import { duration, opening, time } from "./time.js";

const TABS = { all: "All", release: "Release gates", rule: "Rules", violated: "Violated" };
const GATES = "policygates.kardinal.io";
const OVERRIDES = "gateoverrides.tidegate.io";
const REPORTS = "reports.openreports.io";

/** @type {Page} */
export const gates = {
  title: (params) => params.get("name") ?? "Gates",
  async draw(context) {
    const { params, status } = context;
    const data = /** @type {Gates} */ (await request(`/api/gates?${params}`));
    const unaudited = obstacle(status, REPORTS);
    const audit = { isRead: !unaudited, isPartial: isPartial(status, REPORTS), since: data.unwatchedSince };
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
        ? el("div.card", data.gates.map((entry) => gate(entry, audit, data.now)))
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
            calendars.total > 0 &&
              [legend("open", "Open"), legend("closed", "Closed"), legend("unknown", "Unknown")],
            el(
              "div.stack",
              calendars.items.map((calendar) => calendarCard(calendar, now)),
            ),
            more(calendars, "calendar"),
            !calendars.total &&
              el(
                "p.soft",
                `No enforced gate${isPartial(status, GATES) ? " that you can see" : ""} closes ${
                  params.get("environment") ?? "any environment"
                }.`,
              ),
          ),
          section(
            "Overrides in force",
            isSearch && "not narrowed by the search",
            overrides.total ? el("div.card", overrides.items.map((entry) => override(entry, now))) : el(
              "p.soft",
              obstacle(status, OVERRIDES) ??
                (isPartial(status, OVERRIDES) ? "None in the namespaces that are shown." : "None."),
            ),
            more(overrides, "override"),
          ),
        ),
      ),
    ];
  },
};

/** @param {Context} context */
function nothing({ params, status }) {
  const reason = obstacle(status, GATES);
  if (reason) return empty("No gates can be shown", reason);
  if (params.size) return empty("No gate matches", html("a", { href: "/gates" }, "Show all gates"));
  if (isPartial(status, GATES)) {
    return empty("No gates can be seen", "There is none in the namespaces that are shown.");
  }
  const link = html("a", { href: "/playground" }, "playground");
  return empty(
    "There are no gates yet",
    "Every release passes. Try a gate in the ",
    link,
    ", then apply it with kubectl.",
  );
}

/** @type {(gate: Gate, audit: Audit) => Child} */
function condition({ invalid, unknown, unaudited, isNew, open, until, role, violationCount: found }, audit) {
  if (invalid) return state("bad", "Invalid");
  if (unknown) return state("idle", "Unknown");
  if (open === true) return state("good", "Open", until && [" until ", time(until)]);
  if (open === false) return state("held", "Closed", until && [" until ", opening(until)]);
  if (found.total) return false;
  if (role !== "rule") return state("idle", "Judged at each release");
  if (unaudited || !audit.isRead) return state("idle", "Judged at each write");
  if (isNew) return state("idle", "Not audited yet");
  if (audit.since) return state("idle", "Not audited since ", time(audit.since));
  return state("good", audit.isPartial ? "No violations in the namespaces shown" : "No violations");
}

/** What it says now if it is closed, and what it would say if that takes a release to tell. @param {Gate} gate */
function message({ open, unknown, reason, spec }) {
  if (unknown) return el("p.soft", `Its state is unknown: ${unknown}`);
  if (open === false) return el("p", reason);
  return open === null && spec.message && el("p", el("span.soft", "If it denies, it says: "), spec.message);
}

/** @type {(blackout: Gate["blackouts"][number], now: string) => Element} */
function blackout({ name, reason, start, end }, now) {
  const hasBegun = Date.parse(start) <= Date.parse(now);
  return el(
    "p.small",
    el(
      "span.soft",
      `Window ${name} `,
      !hasBegun && ["begins ", time(start), " and "],
      end ? ["ends ", opening(end)] : "lasts until it is lifted",
    ),
    !hasBegun && reason && `: ${reason}`,
  );
}

/** A gate's CEL, with what leads up to it as comments. @param {Gate["spec"]} spec */
function source({ params, variables, match, validations, expression }) {
  /** @param {string} text */
  const comment = (text) => el("span.soft", `// ${text.trim()}\n`);
  return el(
    "pre",
    params && comment(`params = ${JSON.stringify(params)}`),
    variables?.map((each) => comment(`variables.${each.name} = ${each.expression}`)),
    match?.conditions?.map((each) => comment(`only if ${each.expression}`)),
    validations?.map((each) => [each.message && comment(each.message), `${each.expression.trim()}\n`]),
    expression?.trim(),
  );
}

/** @param {Exception} exception */
function exception({ name, namespaces, workloads, reason, createdBy, expiresAt }) {
  const spared = [workloads.join(", ") || "everything", namespaces.join(", ")].filter(Boolean).join(" in ");
  const terms = [`Exception ${name}`, createdBy && ` by ${createdBy}`, ` spares ${spared}`];
  return el("p.small", el("span.soft", terms, expiresAt && [" until ", time(expiresAt)], ": "), reason);
}

/** @type {(gate: Gate, audit: Audit, now: string) => Element} */
function gate(entry, audit, now) {
  const { spec, environments, violations } = entry;
  const isSelective = spec.selector || spec.match?.objectSelector ||
    !entry.namespaces && (spec.namespaceSelector || spec.match?.namespaceSelector);
  const reach = [
    `${entry.scope} ${entry.role}${entry.scope === "team" ? ` of ${entry.namespace}` : ""}`,
    environments ? `in ${environments.join(", ") || "no environment"}` : "in every environment",
    spec.match?.kinds?.length && `on ${spec.match.kinds.join(", ")}`,
    spec.match?.operations?.join(" and "),
    entry.namespaces && `only in ${entry.namespaces.join(", ")}`,
    spec.apps && `only for ${spec.apps.join(", ")}`,
    isSelective && "narrowed by labels",
    spec.timezone,
  ];
  const rows = violations.items.map((
    each,
  ) => [html("a", { href: appAddress(each.app) }, violator(each)), each.message]);
  const isCut = entry.violationCount.total > rows.length;
  return el(
    "article.gate",
    el(
      "header",
      el(
        "h3",
        html("a", { href: gateAddress(entry), "data-row": true }, entry.name),
        el(`span.tag.${entry.mode}`, entry.mode),
      ),
      el(
        "span.states",
        entry.violationCount.total > 0 && state("bad", violationCount(entry.violationCount)),
        condition(entry, audit),
      ),
    ),
    el("p.soft.small", joined(reach, " · ")),
    source(spec),
    message(entry),
    entry.blackouts.map((each) => blackout(each, now)),
    entry.exceptions.items.map(exception),
    more(entry.exceptions, "exception"),
    entry.invalid && note("bad", `It fails wherever it applies: ${entry.invalid}`),
    entry.warnings.map((text) => note("held", text)),
    entry.unaudited && el("p.soft.small", `Not audited: ${entry.unaudited}`),
    rows.length > 0 && table(["Workload", "Violation"], rows),
    isCut &&
      el(
        "p.small",
        html(
          "a",
          { href: gateAddress(entry) },
          `${rows.length} of ${violationCount(entry.violationCount).toLowerCase()}`,
        ),
      ),
  );
}

/** @type {(override: Override, now: string) => Child} */
function override(entry, now) {
  const left = duration((Date.parse(entry.until) - Date.parse(now)) / 1000);
  const place = joined([entry.app, entry.namespace ?? (entry.environment || "every environment")], " in ");
  const { isForAll, opens, remarks, unknown } = entry.effects;
  const isIdle = !isForAll && !opens.length && !unknown.length;
  const effect = isForAll
    ? "Opens every overridable gate until "
    : opens.length
    ? `Opens ${opens.join(", ")} until `
    : isIdle
    ? "Opens no gate here. It ends "
    : "It ends ";
  return el(
    "article.override",
    el("header", el("h3", place), state(isIdle ? "idle" : "busy", `${left} left`)),
    el("p", entry.reason),
    el("p.soft.small", effect, time(entry.until), entry.by && ` · by ${entry.by}`),
    remarks.map((text) => note("held", text)),
    unknown.length > 0 && note("idle", `Unknown: you may not read the gates ${unknown.join(", ")}`),
  );
}
