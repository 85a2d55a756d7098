// The changes that wait for approval.

/** @import { Approvals, Child, Page, Tone, WaitingChange } from "./types.d.ts" */
import { el, html } from "./dom.js";
import { count, empty, heading, note, request, section, state } from "./parts.js";
import { time } from "./time.js";

/** @type {Record<string, Tone>} */
const TONES = { "+": "good", "-": "bad", "!": "held" };

/** @type {Page} */
export const approvals = {
  title: () => "Approvals",
  showsRecord: true,
  async draw() {
    const { changes, unread, namespaces, problems } =
      /** @type {Approvals} */ (await request("/api/approvals"));
    const scope = namespaces.length ? ` in ${namespaces.join(", ")}` : "";
    const latest = changes.filter((change) => !change.isSuperseded);
    const earlier = changes.filter((change) => change.isSuperseded);
    return [
      heading(
        "Approvals",
        `What waits for a second person${scope}. Each command approves only the diff above it.`,
      ),
      problems.length > 0 && empty("What waits is unknown", problems.join(" ")),
      !problems.length && !changes.length &&
      empty(
        "Nothing waits for approval",
        "A change appears here when a gate that reads approvals denies it.",
      ),
      latest.length > 0 && el("div.card", latest.map(waiting)),
      earlier.length > 0 &&
      section("Earlier tries", "a later change was sent", el("div.card", earlier.map(waiting))),
      unread > 0 && el("p.soft.small", `and ${count(unread, "older change")}`),
    ];
  },
};

/** @type {(change: WaitingChange) => Element} */
function standing({ isRejected, approvers }) {
  if (isRejected) return state("bad", "Rejected");
  return approvers.length ? state("good", `Approved by ${approvers.join(", ")}`) : state("held", "Waiting");
}

/** @type {(change: WaitingChange) => Child} */
function waiting(change) {
  const lines = change.diff.map((line) => el(`span.${TONES[line[0]] ?? "idle"}`, line, "\n"));
  return el(
    "article.waiting",
    el(
      "header",
      el("strong", `${change.kind} ${change.namespace}/${change.name}`),
      change.environment && el("span.tag", change.environment),
      standing(change),
    ),
    el("p.soft.small", `Sent by ${change.user}, `, time(change.at), `. Held by ${change.gates.join(", ")}.`),
    change.notes.map((text) => note("idle", text)),
    lines.length
      ? html("details", { open: !change.isSuperseded }, el("summary", "Diff"), el("pre.diff", lines))
      : note("held", "It was too large to keep. Approve its manifests with -f."),
    change.isCut && note("held", "The diff is cut here. The command shows all of it before it asks."),
    html("pre.command", { tabindex: 0, "data-row": true }, change.command),
  );
}
