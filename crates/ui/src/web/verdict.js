// What the decision says of a release, in words.

/** @import { Child, Finding, Forecast } from "./types.d.ts" */
import { el } from "./dom.js";
import { gateLink, joined } from "./parts.js";
import { opening } from "./time.js";

/** Whether something that cannot be read could close it. @param {Forecast} forecast */
export const isBlind = ({ unread, hidden }) => hidden.length > 0 || unread.length > 0;

/** A gate that gives no answer may hold it for longer. @param {Forecast} forecast */
export const until = ({ opensAt, unsent }) =>
  !!opensAt && [unsent.length ? " until at least " : " until ", opening(opensAt)];

/** @type {(closed: Finding[], hasNotes?: boolean) => Child} */
export const reasons = (closed, hasNotes = true) =>
  closed.map((gate) => [
    el("p.reason", gateLink(gate), `: ${gate.message}`),
    hasNotes && gate.notes.map((text) => el("p.soft", text)),
  ]);

/** @param {Forecast} forecast */
export const blindSpots = ({ unread, hidden }) => [
  unread.map((gate) => el("p.soft", gateLink(gate), ` is unknown: ${gate.message}`)),
  hidden.map((cause) => el("p.soft", `Unknown: ${cause}`)),
];

/** What else would open it. @param {{ remedies: string[] }} denial */
export const remedies = (denial) =>
  denial.remedies.length > 0 && el("div.remedies.soft.small", denial.remedies.map((text) => el("p", text)));

/** @param {Forecast} forecast */
export const caveats = (forecast) => [
  forecast.overridden.length > 0 &&
  el("p.soft", "Passes by an override: ", joined(forecast.overridden.map(gateLink))),
  forecast.unsent.length > 0 &&
  el("p.soft", "Unknown until it is sent: ", joined(forecast.unsent.map(gateLink))),
  blindSpots(forecast),
];
