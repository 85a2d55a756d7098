// An app in one environment.

/** @import { Ahead, Cell, Child, FirstRelease, Flow, Forecast, GateName } from "./types.d.ts" */
import { el, html } from "./dom.js";
import { gateLink, joined, more, note, outside, state, words } from "./parts.js";
import { duration, localised } from "./time.js";
import { blindSpots, caveats, isBlind, reasons, remedies, until } from "./verdict.js";

/**
 * @param {Cell} cell
 * @param {string} app
 * @param {{ told?: GateName[], isFull?: boolean }} options `told` are the gates that a heading speaks of.
 */
export function cell(
  { workloads, firstReleases, flows, unseenUpstream },
  app,
  { told = [], isFull = false },
) {
  const pressing = flows.items.filter((flow) => flow.tone !== "good" && flow.tone !== "idle");
  const calm = workloads.total ? [] : flows.items.filter((flow) => !pressing.includes(flow));
  const entries = workloads.items.map((workload) => {
    const isNamed = isFull || workloads.total > 1 || workload.name !== app;
    const name = isFull ? `${workload.kind} ${workload.namespace}/${workload.name}` : workload.name;
    const soak = workload.soakMinutes !== null && `soaked ${duration(workload.soakMinutes * 60)}`;
    const isCarried = pressing.some((flow) => flow.version === workload.ahead?.version);
    return el(
      "div.entry",
      headline(workload.version, state(workload.tone, workload.state)),
      el("p.soft.small", joined([isNamed && name, soak, workload.message], " · ")),
      !isCarried && workload.next &&
        (workload.ahead
          ? waiting(workload.ahead, workload.next, isFull)
          : anyRelease(workload.next, told, isFull)),
    );
  });
  const settled = calm.map((flow) =>
    el(
      "div.entry",
      headline(flow.version || flow.name, state(flow.tone, words(flow.state))),
      el("p.soft.small", carrier(flow)),
    )
  );
  const glass = flows.items.filter((flow) => flow.overrides.length).map(overrideNote);
  const mayHideFlows = !workloads.total || pressing.length === flows.items.length;
  return el(
    "div.cell",
    entries,
    more(workloads, "workload"),
    unseenUpstream && unseen(unseenUpstream, isFull),
    firstReleases.items.map((first) => firstRelease(first, app, isFull)),
    more(firstReleases, "first release"),
    pressing.map(flowNote),
    settled,
    glass,
    mayHideFlows && more(flows, "deployment"),
  );
}

/** @type {(upstream: NonNullable<Cell["unseenUpstream"]>, isFull: boolean) => Element} */
function unseen({ environment, hasNews }, isFull) {
  if (!hasNews) return note("idle", `Unknown: you cannot read what runs in ${environment}`);
  return note(
    "idle",
    `Another release is in ${environment}. You may not read which, so what holds it is unknown.`,
    isFull &&
      el(
        "p.soft",
        "It is shown once the Namespace's ",
        el("code", "tidegate.io/upstream-namespaces"),
        " names where it runs.",
      ),
  );
}

/** @type {(first: FirstRelease, app: string, isFull: boolean) => Element} */
function firstRelease({ namespace, kind, name, ahead, next }, app, isFull) {
  const place = isFull && namespace
    ? (kind ? `${kind} ${namespace}/${name}` : `in ${namespace}`)
    : name !== app && name;
  const unplaced = () =>
    note(
      "idle",
      el("strong", ahead.version),
      ` is in ${ahead.from}`,
      el("p.soft", "What holds it is unknown: several namespaces could take it."),
    );
  return el(
    "div.entry",
    el("p.soft.small", joined(["Not deployed yet", place], " · ")),
    next ? waiting(ahead, next, isFull) : unplaced(),
  );
}

/** @param {Flow} flow */
const overrideNote = (flow) =>
  note(
    "held",
    el("strong", "Released by an override"),
    flow.overrides.map((used) => el("p", overrideUse(used))),
    el("p.soft", carrier(flow)),
  );

/** @param {Flow["overrides"][number]} used */
export const overrideUse = (used, means = "override") =>
  `Passed ${used.gate} by an ${means} from ${used.createdBy || "an unknown user"}: ${used.reason}`;

/** @type {(version: string, health: Child) => Element} */
const headline = (version, health) =>
  el("div.headline", html("span.version", { title: version }, version || "no version"), health);

/** @param {Flow} flow */
const carrier = (flow) => `${flow.kind} ${flow.name}${flow.cluster && ` on ${flow.cluster}`}`;

/** @param {Flow} flow */
export function flowNote(flow) {
  const title = el("strong", joined([flow.version, words(flow.state)], " · "));
  const link = flow.kind === "Pipeline" && outside(flow.url, "pull request");
  return note(
    flow.tone,
    title,
    el("p", localised(flow.message)),
    el("p.soft", joined([carrier(flow), link], " · ")),
  );
}

const STEPS = { upgrade: "", first: "", retry: "A retry of ", change: "A change to " };

/** What the gates make of the release upstream. @type {(ahead: Ahead, next: Forecast, isFull: boolean) => Child} */
function waiting({ step, version, from }, next, isFull) {
  const subject = `${STEPS[step]}${version}`;
  if (next.closed.length) {
    const title = el("strong", `${subject} is held`, until(next));
    return note("held", title, reasons(next.closed, isFull), caveats(next), isFull && remedies(next));
  }
  return note(isBlind(next) ? "idle" : "busy", el("strong", subject), ` is in ${from}`, caveats(next));
}

/** What they make of any release, unless the heading has said it. @type {(next: Forecast, told: GateName[], isFull: boolean) => Child} */
function anyRelease(next, told, isFull) {
  /** @param {GateName} found */
  const isNews = (found) =>
    !told.some((gate) => gate.name === found.name && gate.namespace === found.namespace);
  const unread = next.unread.filter(isNews);
  return el(
    "div.cause",
    next.closed.some(isNews) && state("held", "Closed by ", joined(next.closed.map(gateLink)), until(next)),
    reasons(next.closed.filter(isNews), isFull),
    next.overridden.length > 0 && state("busy", "An override opens ", joined(next.overridden.map(gateLink))),
    blindSpots({ ...next, unread, hidden: isFull ? next.hidden : [] }),
    !isFull && next.hidden.length > 0 &&
      html("span", { title: next.hidden.join("\n") }, state("idle", "Gates unknown")),
  );
}
