// A manifest and a gate, judged at any time.

/** @import { Child, Context, GateResult, Page, PlaygroundAnswer, Tone, Verdict } from "./types.d.ts" */
import { el, html } from "./dom.js";
import { heading, icon, joined, note, request, state } from "./parts.js";
import { opening, time } from "./time.js";
import { remedies } from "./verdict.js";

const TOO_LARGE = 413;

/** @type {Record<string, string>} */
const EXAMPLE = {
  manifest: `apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {tidegate.io/environment: prod}
---
apiVersion: apps/v1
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
  // A link that left the time or the user open says which were used, so that it gives the same verdict.
  open(params) {
    if (!params.get("at") && params.has("judgedAt")) params.set("at", params.get("judgedAt") ?? "");
    if (!params.get("user") && params.has("judgedAs")) {
      params.set("user", params.get("judgedAs") ?? "");
      params.set("groups", params.get("judgedGroups") ?? "");
    }
    for (const name of ["judgedAt", "judgedAs", "judgedGroups"]) params.delete(name);
  },
  async draw({ params, status, share }) {
    const get = (/** @type {string} */ name) => params.get(name) ?? EXAMPLE[name] ?? "";
    const at = new Date(get("at"));
    const isTimed = !Number.isNaN(+at);
    const input = {
      ...Object.fromEntries(
        ["manifest", "gates", "environment", "user", "groups"].map((name) => [name, get(name)]),
      ),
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
          { name, rows: 22, wrap: "off", spellcheck: "false", autocapitalize: "off" },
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
            el(
              "label",
              "Groups",
              html("input", {
                name: "groups",
                value: get("groups"),
                placeholder: get("user") ? "none" : "yours",
              }),
            ),
          ),
          el(
            "label.check",
            html("input", { type: "checkbox", name: "cluster", checked: input.cluster }),
            "Add the cluster's gates, windows, metrics and history",
          ),
        ),
        html("div.stack", { id: "verdicts", "aria-live": "polite" }, await explain(input, share)),
      ),
    ];
  },
};

/** @type {(input: { at: Date | null, user?: string }, share: Context["share"]) => Promise<Child>} */
async function explain(input, share) {
  try {
    const init = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(input),
    };
    const { at, user, verdicts, warnings } =
      /** @type {PlaygroundAnswer} */ (await request("/api/playground", init));
    share({
      ...(input.at ? {} : { judgedAt: at }),
      ...(input.user ? {} : { judgedAs: user.username, judgedGroups: user.groups.join(",") }),
    });
    return [verdicts.map((entry) => verdict(entry, at)), warnings.map((text) => note("held", text))];
  } catch (error) {
    const { cause, message } = /** @type {Error} */ (error);
    const reason = cause === TOO_LARGE ? "The manifest and gates pass the limit of 256 KiB." : message;
    return note("bad", el("strong", "This cannot be judged"), el("pre", reason));
  }
}

/** @type {(verdict: Verdict, at: string) => Element} */
function verdict(entry, at) {
  /** @type {[Tone, string]} */
  const [tone, word] = entry.denied
    ? ["bad", "Denied"]
    : entry.allowed
    ? ["good", "Allowed"]
    : ["idle", "Unknown"];
  const wait = entry.opensAt
    ? ["Opens ", opening(entry.opensAt)]
    : entry.isWhole
    ? "Waiting alone does not open it."
    : "When it opens is unknown.";
  const ungated = entry.exemption
    ? `No gate is asked: ${entry.exemption}.`
    : "No gate applies. Check the environment, kind and labels.";
  return el(
    "article.card.verdict",
    el(
      `div.outcome.${tone}`,
      el("h2", icon(tone), word),
      el("p", entry.subject, entry.environment && ` in ${entry.environment}`, ", ", time(at)),
      entry.denied && el("p", el("strong", wait)),
      remedies(entry),
      entry.hidden.map((cause) => el("p", `Unknown: ${cause}`)),
    ),
    entry.gates.length ? entry.gates.map(gateResult) : entry.isWhole && el("p.gate.soft", ungated),
    entry.warnings.map((text) => el("div.gate", note("held", text))),
  );
}

const RESULTS = {
  pass: "Passes",
  fail: "Fails",
  error: "Error",
  overridden: "Overridden",
  excepted: "Excepted",
  deferred: "Judged later",
  unknown: "Unknown",
  notApplicable: "Does not apply",
};

/** @param {GateResult} result */
function gateResult(result) {
  const word = RESULTS[result.result];
  const tone = !result.judged ? "idle" : result.denies ? "bad" : result.message ? "held" : "good";
  const change = joined([
    result.opensAt && ["Opens ", opening(result.opensAt)],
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
