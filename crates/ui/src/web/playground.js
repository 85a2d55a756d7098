// A manifest and a gate, judged at any time.

/** @import { Child, GateResult, Page, PlaygroundAnswer, Verdict } from "./types.d.ts" */
import { el, html } from "./dom.js";
import { heading, icon, joined, note, request, state } from "./parts.js";
import { time } from "./time.js";

const TOO_LARGE = 413;

/** @type {Record<string, string>} */
const EXAMPLE = {
  environment: "prod",
  manifest: `apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels: {app: cart}
  template:
    metadata:
      labels: {app: cart}
    spec:
      containers:
        - name: cart
          image: example.com/cart:1.4.2
`,
  gates: `apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: office-hours
  labels:
    kardinal.io/applies-to: prod
spec:
  timezone: Europe/Berlin
  expression: >-
    !schedule.isWeekend &&
    schedule.hour >= 9 && schedule.hour < 16
  message: Deploy on weekdays, 9:00 to 16:00
`,
};

/** @type {Page} */
export const playground = {
  title: () => "Playground",
  usesFragment: true,
  async draw({ params, status }) {
    const get = (/** @type {string} */ name) => params.get(name) ?? EXAMPLE[name] ?? "";
    const at = new Date(get("at"));
    const isTimed = !Number.isNaN(+at);
    const input = {
      ...Object.fromEntries(["manifest", "gates", "environment", "user"].map((name) => [name, get(name)])),
      at: isTimed ? at : null,
      cluster: get("cluster") !== "",
    };
    /** @type {(name: string, label: string) => Element} */
    const editor = (name, label) =>
      el(
        "label",
        label,
        html(
          "textarea",
          { name, rows: 17, wrap: "off", spellcheck: "false", autocapitalize: "off" },
          get(name),
        ),
      );
    const local = isTimed && new Date(+at - at.getTimezoneOffset() * 6e4).toISOString().slice(0, 16);
    return [
      heading(
        "Playground",
        "Judge a manifest as the cluster would. Nothing is applied, and the link holds all that you type.",
      ),
      el(
        "div.playground",
        el(
          "div.card.form",
          el(
            "div.editors",
            editor("manifest", "Manifest"),
            editor("gates", "Gates, and any facts that they read"),
          ),
          el(
            "div.fields",
            el(
              "label",
              "Time (now if empty)",
              html("input", { type: "datetime-local", name: "at", value: local, max: "9000-01-01T00:00" }),
            ),
            el(
              "label",
              "Environment",
              html("input", {
                name: "environment",
                value: get("environment"),
                placeholder: "the Namespace's",
              }),
            ),
            el(
              "label",
              "User",
              html("input", { name: "user", value: get("user"), placeholder: status.user }),
            ),
          ),
          el(
            "label.check",
            html("input", { type: "checkbox", name: "cluster", checked: input.cluster }),
            "Add the cluster's gates, windows, metrics and history",
          ),
        ),
        html("div.stack", { id: "verdicts", "aria-live": "polite" }, await explain(input)),
      ),
    ];
  },
};

/** @type {(input: object) => Promise<Child>} */
async function explain(input) {
  try {
    const init = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(input),
    };
    const { at, verdicts, warnings } =
      /** @type {PlaygroundAnswer} */ (await request("/api/playground", init));
    return [verdicts.map((entry) => verdict(entry, at)), warnings.map((text) => note("held", text))];
  } catch (error) {
    const { cause, message } = /** @type {Error} */ (error);
    const reason = cause === TOO_LARGE ? "The manifest and gates pass the limit of 256 KiB." : message;
    return note("bad", el("strong", "This cannot be judged"), el("pre", reason));
  }
}

/** @type {(verdict: Verdict, at: string) => Element} */
function verdict(entry, at) {
  const tone = entry.allowed ? "good" : "bad";
  const opening = entry.opensAt ? ["Opens ", time(entry.opensAt)] : "Waiting alone does not open it.";
  const ungated = entry.exemption
    ? `No gate is asked: ${entry.exemption}.`
    : "No gate applies. Check the environment, kind and labels.";
  return el(
    "article.card.verdict",
    el(
      `div.outcome.${tone}`,
      el("h2", icon(tone), entry.allowed ? "Allowed" : "Denied"),
      el("p", entry.subject, entry.environment && ` in ${entry.environment}`, ", ", time(at)),
      !entry.allowed && el("p", el("strong", opening)),
    ),
    entry.gates.length ? entry.gates.map(gateResult) : el("p.gate.soft", ungated),
    entry.warnings.map((text) => el("div.gate", note("held", text))),
  );
}

const RESULTS = {
  pass: "Passes",
  fail: "Fails",
  error: "Error",
  overridden: "Overridden",
  deferred: "Judged later",
  unknown: "Unknown",
  notApplicable: "Does not apply",
};

/** @param {GateResult} result */
function gateResult(result) {
  const word = RESULTS[result.result];
  const tone = !result.judged ? "idle" : result.denies ? "bad" : result.message ? "held" : "good";
  const change = joined([
    result.opensAt && ["Opens ", time(result.opensAt)],
    result.closesAt && ["Closes ", time(result.closesAt)],
  ]);
  return el(
    "div.gate",
    el(
      "header",
      el("h3", result.name, el("span.tag", result.scope), el(`span.tag.${result.mode}`, result.mode)),
      state(tone, word),
    ),
    el("p", result.message),
    el("pre", result.expression),
    result.readings.length > 0 &&
      html("ul.readings", { "aria-label": "Values read" }, result.readings.map((text) => el("li", text))),
    result.notes.map((text) => el("p.soft.small", text)),
    el("p.soft.small", change),
  );
}
