// Says what the page cannot show, and why.

/** @import { Child, Source, Status } from "./types.d.ts" */
import { el } from "./dom.js";
import { joined, note, state } from "./parts.js";

/** @type {(status: Status, access: Source["access"]) => Source[]} */
const having = (status, access) => status.sources.filter((source) => source.access === access);

/** @type {(names: string[]) => string[]} */
const distinct = (names) => [...new Set(names)];

/** @type {(sources: Source[]) => Child} */
const resources = (sources) =>
  joined(distinct(sources.map((source) => source.resource)).map((name) => el("code", name)));

/** @type {(status: Status, isConnected: boolean) => Child} */
export function session(status, isConnected) {
  const user = el("span.soft.user", status.user);
  if (!isConnected) return [user, state("bad", "Offline")];
  if (having(status, "lost").length) return [user, state("bad", "Stale")];
  return [user, having(status, "loading").length ? state("busy", "Loading") : state("good", "Live")];
}

/** @type {(status: Status, isConnected: boolean) => Child} */
export function notices(status, isConnected) {
  if (!isConnected) {
    const advice = [
      "What you see may be out of date. The page reconnects once ",
      el("code", "tidegate ui"),
      " runs again.",
    ];
    return note("bad", el("strong", "The dashboard's server does not answer. "), advice);
  }
  const lost = having(status, "lost");
  const local = lost.filter((source) => !source.upstream);
  const isMissing = having(status, "absent").some((source) => source.kind === "PolicyGate");
  return [
    local.length > 0 && note(
      "bad",
      el("strong", "The connection to the cluster is lost. "),
      `This is the last state seen; trying again. The cause: ${local[0].cause}`,
    ),
    lost.filter((source) => source.upstream).map((source) =>
      note("bad", `The history of ${source.upstream} is not current: ${source.cause}`)
    ),
    isMissing &&
    note("bad", el("strong", "Tidegate is not installed in this cluster. "), "It has no kind PolicyGate."),
    rights(status),
  ];
}

/** Whether a kind is read only in some namespaces. @type {(status: Status, resource: string) => boolean} */
export const isPartial = (status, resource) =>
  status.sources.some((source) => source.resource === resource && source.namespace);

/** @param {Status} status */
function rights(status) {
  const refused = having(status, "refused");
  const live = having(status, "live");
  const seen = distinct(live.map((source) => source.namespace)).filter(Boolean);
  if (!refused.length) {
    return seen.length > 0 && note("idle", `Showing only the namespaces ${seen.join(", ")}.`);
  }
  const nowhere = refused.filter((source) =>
    !live.some((other) => other.resource === source.resource && other.upstream === source.upstream)
  );
  const partly = refused.filter((source) => source.namespace && !nowhere.includes(source));
  const places = distinct(partly.map((source) => source.namespace));
  const summary = el(
    "summary",
    el("strong", "Your rights hide part of the cluster. "),
    seen.length > 0 && `Showing the namespaces ${seen.join(", ")}. `,
    "What rests on the rest is marked unknown.",
  );
  const list = el(
    "ul",
    nowhere.length > 0 && el("li", "You may not list ", resources(nowhere), "."),
    places.map((name) =>
      el(
        "li",
        `In ${name} you may not list `,
        resources(partly.filter((source) => source.namespace === name)),
        ".",
      )
    ),
    el(
      "li",
      "The ClusterRole ",
      el("code", "view"),
      " grants what a namespace needs. Name yours with ",
      el("code", "tidegate ui -n NAME"),
      ".",
    ),
  );
  return note("held", el("details", summary, list));
}

/**
 * Why nothing of a kind can be shown. Null when it can.
 * @type {(status: Status, resource: string) => string | null}
 */
export function obstacle(status, resource) {
  const sources = status.sources.filter((source) => source.resource === resource && !source.upstream);
  const is = (/** @type {Source["access"]} */ access) => sources.find((source) => source.access === access);
  const module = is("absent")?.module;
  if (is("live")) return null;
  if (is("absent")) return module ? `The module ${module} is off.` : `The cluster has no ${resource}.`;
  if (is("lost")) return "The cluster does not answer.";
  return is("refused") ? `You may not list ${resource}.` : "Still reading the cluster.";
}
