// The record.

/** @import { Activity, Child, Entry, EntryType, Page, Problem, Tone } from "./types.d.ts" */
import { overrideUse } from "./cell.js";
import { el, html } from "./dom.js";
import {
  address,
  appAddress,
  empty,
  environmentChoice,
  heading,
  icon,
  joined,
  note,
  request,
  search,
  varied,
} from "./parts.js";
import { moment, time } from "./time.js";

/** @type {Record<EntryType, [Tone, string]>} */
const LOOKS = {
  release: ["good", "Released"],
  denial: ["bad", "Denied"],
  freeze: ["held", "Frozen"],
  lift: ["idle", "Lifted"],
  override: ["busy", "Override"],
  revoke: ["idle", "Revoked"],
  approval: ["busy", "Approval"],
  gate: ["idle", "Policy"],
  gap: ["bad", "Gap"],
};

/** @type {Record<NonNullable<Entry["action"]>, [Tone, string]>} */
const ACTIONS = {
  requested: ["held", "Approval requested"],
  approved: ["good", "Approved"],
  rejected: ["bad", "Rejected"],
  deleted: ["idle", "Approval deleted"],
};

const TYPES = {
  "": "Everything",
  release: "Releases",
  denial: "Denials",
  "freeze,lift": "Freezes",
  "override,revoke": "Overrides",
  approval: "Approvals",
  gate: "Changes to gates",
};
const PERIODS = {
  "": "Any time",
  "1h": "Last hour",
  "24h": "Last day",
  "7d": "Last week",
  "30d": "Last 30 days",
};

/** @type {Page} */
export const activity = {
  title: () => "Activity",
  showsRecord: true,
  async draw({ params }) {
    const data = /** @type {Activity | Problem} */ (await request(`/api/activity?${params}`));
    const known = "problem" in data ? null : data;
    const scope = known?.namespaces.length ? ` in ${known.namespaces.join(", ")}` : "";
    return [
      heading(
        "Activity",
        `What was released, denied, frozen and overridden${scope}, and by whom.`,
        known && ["csv", "json"].map((format) => download(params, format)),
      ),
      el(
        "div.controls.filters",
        search(params, "Search users, images, reasons"),
        choice(params, "type", "Type", TYPES),
        environmentChoice(params, known?.environments ?? []),
        choice(params, "since", "Period", PERIODS),
        field(params, "namespace", "Namespace"),
        field(params, "app", "App"),
      ),
      "problem" in data ? empty("The record is unknown", data.problem) : list(data, params),
    ];
  },
};

/** @type {(data: Activity, params: URLSearchParams) => Child} */
function list({ entries, older, reachesBackTo }, params) {
  /** @type {(text: string, before: string | null | false) => Element} */
  const step = (text, before) =>
    html("a.button", { href: typeof before === "string" && varied(params, { before }) }, text);
  const reach = `The record is complete from ${moment(reachesBackTo)}.`;
  if (!entries.length) return empty("Nothing of the kind is on record", reach);
  return [
    el("ol.card.timeline", entries.map((found) => entry(found, true))),
    html(
      "nav.pager",
      { "aria-label": "Pages of the list" },
      step("Newest", params.has("before") && ""),
      el("span.soft.small", !older && reach),
      step("Older", older),
    ),
  ];
}

/** @type {(params: URLSearchParams, format: string) => Element} */
function download(params, format) {
  const href = address("/api/activity/export", { ...Object.fromEntries(params), before: "", format });
  return html("a.button", { href, download: true }, `Export ${format.toUpperCase()}`);
}

/** A link may hold a value that is not among the labels. @type {(params: URLSearchParams, name: string, label: string, labels: Record<string, string>) => Element} */
function choice(params, name, label, labels) {
  const chosen = params.get(name) ?? "";
  const options = Object.entries({
    ...labels,
    [chosen]: Object.hasOwn(labels, chosen) ? labels[chosen] : chosen,
  })
    .map(([value, text]) => html("option", { value, selected: value === chosen }, text));
  return html("select", { name, "aria-label": label }, options);
}

/** @type {(params: URLSearchParams, name: string, label: string) => Element} */
const field = (params, name, label) =>
  html("input", {
    type: "text",
    name,
    size: 12,
    value: params.get(name),
    placeholder: label,
    "aria-label": label,
  });

/** One item of a timeline. @type {(entry: Entry, linksApp?: boolean) => Element} */
export function entry(entry, linksApp = false) {
  const { type, namespace, name, app, version, environment, user, images } = entry;
  const [tone, word] = entry.action ? ACTIONS[entry.action] : LOOKS[type];
  const title = namespace && type !== "gap" ? `${namespace}/${name}` : name;
  const isOfApp = linksApp && app && (type === "release" || type === "denial");
  return el(
    `li.${type}`,
    time(entry.at),
    el("span.dot", icon(tone)),
    el(
      "div",
      el(
        "div.line",
        el(`span.${tone}`, word),
        isOfApp
          ? html("a", { href: appAddress(app), "data-row": true }, title)
          : title && el("strong", title),
        version && html("span.version", { title: images.join("\n") }, version),
        environment && el("span.tag", environment === "*" ? "everywhere" : environment),
        el(
          "span.soft.small",
          joined([type !== "freeze" && type !== "lift" && entry.kind, user && `by ${user}`], " "),
        ),
      ),
      entry.message && el("p.small", entry.message),
      el("p.soft.small", joined(remarks(entry), " · ")),
      (entry.overrides ?? []).map((used) => note("held", overrideUse(used))),
      (entry.exceptions ?? []).map((used) => note("idle", overrideUse(used, "exception"))),
    ),
  );
}

/** @type {(entry: Entry) => Child[]} */
function remarks({ type, at, firstAt = at, count, until, gates, namespace, ...entry }) {
  const where = namespace ? ` of ${namespace}` : "";
  return [
    type === "gap" &&
    (count
      ? `${count.toLocaleString("en")}${where} lost since ${moment(firstAt)}`
      : `Entries${where} since ${moment(firstAt)} may be missing`),
    type === "denial" && count > 1 && `${count.toLocaleString("en")} tries since ${moment(firstAt)}`,
    type === "override" &&
    `For ${gates.join(", ") || "every gate"}${entry.app ? ` and ${entry.app} alone` : ""}`,
    until && `${type === "denial" ? "Closed" : "In force"} until ${moment(until)}`,
    entry.approvers && `Approved by ${entry.approvers.join(", ")}`,
    entry.rollback && "Passed a closed gate as a rollback",
    entry.failedAt && `Failed at ${moment(entry.failedAt)}`,
    entry.unconfirmed && "Admitted, but no controller saw it stored",
    ...Object.entries(entry.annotations ?? {}).map(([key, value]) => `${key}: ${value}`),
  ];
}
