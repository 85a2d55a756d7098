// One app.

/** @import { Activity, App, Child, Figures, Page, Pipeline, Placed, Problem, Status } from "./types.d.ts" */
import { cell, overrideUse } from "./cell.js";
import { el, html } from "./dom.js";
import { graph } from "./graph.js";
import {
  address,
  count,
  empty,
  environmentChoice,
  gateLink,
  heading,
  icon,
  joined,
  more,
  outside,
  pager,
  request,
  section,
  state,
  table,
  violator,
  words,
} from "./parts.js";
import { plots } from "./plots.js";
import { isPartial, obstacle } from "./status.js";
import { localised, time } from "./time.js";
import { timeline } from "./timeline.js";

const DELIVERERS = [
  "apps.cd.wardn.space",
  "devstagingenvironments.apps.example.com",
  "bundledeployments.fleet.cattle.io",
];

/** @type {Page} */
export const app = {
  title: (params) => params.get("name") ?? "App",
  showsRecord: true,
  async draw({ params, status }) {
    const data = /** @type {App} */ (await request(`/api/app?${params}`));
    const { cells, measured, violations, pipelines, lifecycles, deliveries } = data;
    const name = params.get("name") ?? "";
    const title = [html("a", { href: "/" }, "Apps"), el("span.soft", " / "), name];
    if (!data.environments.length) {
      const reason = obstacle(status, "releasehistories.tidegate.io") ??
        "No workload, Pipeline or delivery that you can see belongs to it.";
      return [heading(title, null), empty("No such app is known", reason)];
    }
    const chosen = { app: name, environment: params.get("environment") ?? "" };
    const [denials, figures] = /** @type {[Activity | Problem, Figures | Problem | null]} */ (
      await Promise.all([
        request(address("/api/activity", { ...chosen, type: "denial" })),
        measured && request(address("/api/activity/releases", { app: name, environment: measured })),
      ])
    );
    const events = timeline(data, "problem" in denials ? [] : denials.entries);
    const places = cells.items.map((entry) =>
      el("article.card.padded", el("h3", entry.environment), cell(entry, name, { isFull: true }))
    );
    const broken = violations.items.map((
      violation,
    ) => [
      gateLink({ namespace: violation.gateNamespace, name: violation.gate }),
      violator(violation),
      violation.message,
    ]);
    /** @type {[string, number, Child, string[], string][]} */
    const carriers = [
      ["Promotion", pipelines.total, [pipelines.items.map(pipeline), more(pipelines, "Pipeline")], [
        "prstatuses.kardinal.io",
      ], "No Pipeline has this app's name."],
      [
        "Lifecycle",
        lifecycles.total,
        [el("div.card", lifecycles.items.map(lifecycle)), more(lifecycles, "version")],
        ["keptnworkloadversions.lifecycle.keptn.sh"],
        "None of its workloads uses the lifecycle.",
      ],
      [
        "Deliveries",
        deliveries.total,
        [deliveryTable(deliveries.items), more(deliveries, "deployment")],
        DELIVERERS,
        "No App, staging environment or Fleet Bundle delivers it.",
      ],
    ];
    const unused = carriers.filter(([, total]) => !total);
    return [
      heading(
        title,
        `In ${count(data.environments.length, "environment")}.`,
        environmentChoice(params, data.environments),
      ),
      el("div", el("div.cards", places), more(cells, "environment")),
      broken.length > 0 &&
      section(
        "Violations",
        data.violationCount.isCut && "and any that the Reports had no room for",
        el("div.card", table(["Rule", "Workload", "Message"], broken)),
        more(violations, "violation"),
      ),
      carriers.map(([title, total, content]) => total > 0 && section(title, null, el("div.stack", content))),
      figures &&
      section(
        `The last four weeks in ${measured}`,
        "gaps" in figures &&
          (figures.gaps ? `the record has ${count(figures.gaps, "gap")} in them` : "from the record"),
        "problem" in figures ? empty("Unknown", figures.problem) : plots(figures.deployments, data.now),
      ),
      events.length > 0 &&
      section(
        "Timeline",
        "problem" in denials
          ? `Denials are unknown: ${denials.problem}`
          : html("a", { href: address("/activity", chosen) }, "All activity"),
        el("ol.card.timeline", events),
        pager(params, data.paging, "release"),
      ),
      unused.length > 0 &&
      el(
        "dl.unused.soft.small",
        unused.map((
          [title, , , resources, text],
        ) => [el("dt", title), el("dd", absence(status, resources, text))]),
      ),
    ];
  },
};

/** @type {(status: Status, resources: string[], otherwise: string) => string} */
function absence(status, resources, otherwise) {
  const reasons = resources.flatMap((resource) => obstacle(status, resource) ?? []);
  const isNarrow = resources.some((resource) => isPartial(status, resource));
  const none = isNarrow ? `${otherwise.slice(0, -1)}, in the namespaces that are shown.` : otherwise;
  return [...(reasons.length < resources.length ? [none] : []), ...new Set(reasons)].join(" ");
}

/** @param {Pipeline} pipeline */
function pipeline({ namespace, name, paused, stages, bundles }) {
  const rows = bundles.items.map((
    bundle,
  ) => [el("span.version", bundle.version), bundle.phase ?? "New", time(bundle.createdAt)]);
  return el(
    "article.card.pipeline",
    el(
      "div",
      el(
        "header",
        el("h3", el("span.soft", "Pipeline "), `${namespace}/${name}`),
        paused && state("held", "Paused"),
      ),
      graph(stages),
    ),
    rows.length > 0 && el("div", table(["Bundle", "Phase", "Created"], rows), more(bundles, "Bundle")),
  );
}

/** @param {Placed} placed */
function lifecycle({ environment, flow }) {
  const steps = flow.phases.map((phase) =>
    el(`li.${phase.tone}`, icon(phase.tone), el("span", phase.title, el("span.soft", phase.state)))
  );
  return el(
    "article.lifecycle",
    el(
      "header",
      el(
        "h3",
        `${flow.name} `,
        el("span.version", flow.version),
        el("span.soft", ` ${flow.kind.toLowerCase()} in ${environment}`),
      ),
      state(flow.tone, flow.state),
    ),
    el("ol.steps", steps),
    flow.message && flow.tone !== "good" && el("p.soft.small", flow.message),
  );
}

/** @param {Placed[]} deliveries */
function deliveryTable(deliveries) {
  const rows = deliveries.map(({ environment, flow }) => [
    el("strong", flow.cluster || "this cluster"),
    environment,
    [el("span.soft", `${flow.kind} `), `${flow.namespace}/${flow.name}`],
    el("span.version", flow.version || "–"),
    [
      state(flow.tone, words(flow.state)),
      el("p.soft.small", joined([localised(flow.message), outside(flow.url, flow.url)], " · ")),
      flow.overrides.map((used) => el("p.small", overrideUse(used))),
    ],
  ]);
  return el("div.card", table(["Cluster", "Environment", "Delivered by", "Revision", "State"], rows));
}
