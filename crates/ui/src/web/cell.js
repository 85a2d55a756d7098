// An app in one environment.

/** @import { Cell, Child, Flow, GateName, Workload } from "./types.d.ts" */
import { el, html } from "./dom.js";
import { gateLink, joined, more, note, outside, state, words } from "./parts.js";
import { duration, localised, time } from "./time.js";

/**
 * @param {Cell} cell
 * @param {string} app
 * @param {{ told?: GateName[], isFull?: boolean }} options `told` are the gates that a heading shows as closed.
 */
export function cell({ workloads, flows }, app, { told = [], isFull = false }) {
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
      !isCarried && next(workload, told, isFull),
    );
  });
  const settled = calm.map((flow) =>
    el(
      "div.entry",
      headline(flow.version || flow.name, state(flow.tone, words(flow.state))),
      el("p.soft.small", carrier(flow)),
    )
  );
  const rest = workloads.total ? more(workloads, "workload") : more(flows, "deployment");
  return el("div.cell", entries, pressing.map(flowNote), settled, rest);
}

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

/** What the gates make of the version upstream, or else of any release. @type {(workload: Workload, told: GateName[], isFull: boolean) => Child} */
function next({ ahead, next }, told, isFull) {
  const closed = next?.closed ?? [];
  const until = next?.opensAt && [" until ", time(next.opensAt)];
  const unknown = !!next?.unknown.length &&
    el("p.soft", "Unknown until it is sent: ", joined(next.unknown.map(gateLink)));
  if (ahead && !closed.length) {
    return note("busy", el("strong", ahead.version), ` is in ${ahead.from}`, unknown);
  }
  if (ahead) {
    const reasons = closed.map((gate) => [
      el("p", gateLink(gate), `: ${gate.message}`),
      isFull && gate.notes.map((text) => el("p.soft", text)),
    ]);
    return note("held", el("strong", `${ahead.version} is held`, until), reasons, unknown);
  }
  const isNews = closed.some((found) =>
    !told.some((gate) => gate.name === found.name && gate.namespace === found.namespace)
  );
  return isNews && el("p.small", state("held", "Closed by ", joined(closed.map(gateLink)), until));
}
