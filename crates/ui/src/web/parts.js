// What several pages are made of.

/** @import { Capped, Child, Count, GateName, Paging, Tone, Violation } from "./types.d.ts" */
import { el, html, svg } from "./dom.js";

const RING = "M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8z";

/** Each tone has a shape of its own, so that none rests on colour. */
const ICONS = {
  good: `${RING}M5.3 8.2l1.9 1.9 3.5-4`,
  busy: `${RING}M8 4.8V8l2.2 1.4`,
  held: "M3.5 7.2h9v6.6h-9zM5.4 7.2V5a2.6 2.6 0 0 1 5.2 0v2.2",
  bad: "M8 2l6.5 11.5h-13zM8 6.5v3.2M8 11.6v.1",
  idle: `${RING}M5.5 8h5`,
};

/** @param {Tone} tone */
export const icon = (tone) =>
  svg(`svg.icon.${tone}`, { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[tone] }));

/** @type {(tone: Tone, ...text: Child[]) => Element} */
export const state = (tone, ...text) => el(`span.state.${tone}`, icon(tone), el("span", text));

/** @type {(tone: Tone, ...content: Child[]) => Element} */
export const note = (tone, ...content) => el(`div.note.${tone}`, icon(tone), el("div", content));

/** `WaitingForMerge` as `Waiting for merge`. @param {string} name */
export const words = (name) => name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/** @type {(number: number, noun: string) => string} */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {Count} violations */
export const violationCount = ({ total, isCut }) => `${isCut ? "At least " : ""}${count(total, "violation")}`;

/** @type {(items: Child[], separator?: string) => Child[]} */
export const joined = (items, separator = ", ") =>
  items.filter(Boolean).map((item, index) => [index > 0 && separator, item]);

/** @type {(path: string, params: Record<string, string>) => string} */
export function address(path, params) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

/** This page, with some parameters changed. @type {(params: URLSearchParams, changes: Record<string, string>) => string} */
export const varied = (params, changes) =>
  address(location.pathname, { ...Object.fromEntries(params), ...changes });

/** @param {string} name */
export const appAddress = (name) => address("/app", { name });

/** @param {GateName} gate */
export const gateAddress = ({ namespace, name }) => address("/gates", { name: `${namespace}/${name}` });

/** @param {GateName} gate */
export const gateLink = (gate) => html("a", { href: gateAddress(gate) }, gate.name);

/** A link to another site, unless its scheme could run something. @type {(url: string, text: string) => Child} */
export const outside = (url, text) =>
  /^https?:\/\//i.test(url) && html("a", { href: url, rel: "noreferrer", target: "_blank" }, text);

/** @type {(path: string, init?: RequestInit) => Promise<unknown>} */
export async function request(path, init) {
  const response = await fetch(path, init);
  if (!response.ok) throw new Error(await response.text(), { cause: response.status });
  return response.json();
}

/** @type {(title: Child, lead: Child, ...controls: Child[]) => Element} */
export const heading = (title, lead, ...controls) =>
  el("div.heading", el("div", el("h1", title), el("p.soft", lead)), el("div.controls", controls));

/** @type {(title: string, aside: Child, ...content: Child[]) => Element} */
export const section = (title, aside, ...content) =>
  el("section", el("div.section-title", el("h2", title), el("span.soft", aside)), content);

/** @type {(title: string, ...text: Child[]) => Element} */
export const empty = (title, ...text) => el("div.card.empty", el("strong", title), el("p.soft", text));

/** @type {(list: Capped<unknown>, noun: string) => Child} */
export const more = ({ items, total }, noun) =>
  total > items.length && el("p.soft.small", `and ${count(total - items.length, `more ${noun}`)}`);

/** @type {(params: URLSearchParams, label: string) => Element} */
export const search = (params, label) =>
  html("input", {
    type: "search",
    name: "q",
    value: params.get("q"),
    placeholder: label,
    "aria-label": label,
  });

/** @type {(params: URLSearchParams, names: string[]) => Element} */
export function environmentChoice(params, names) {
  const chosen = params.get("environment") ?? "";
  const options = [...new Set(["", ...names, chosen])].map((name) =>
    html("option", { value: name, selected: name === chosen }, name || "All environments")
  );
  return html("select", { name: "environment", "aria-label": "Environment" }, options);
}

/** @type {(params: URLSearchParams, labels: Record<string, string>, counts: Record<string, number>) => Element} */
export function tabs(params, labels, counts) {
  const links = Object.entries(labels).map(([name, label]) => {
    const href = varied(params, { show: name === "all" ? "" : name, page: "" });
    const current = name === (params.get("show") || "all") && "true";
    return html(
      "a",
      { href, "aria-current": current, "data-stay": true },
      `${label} `,
      el("b", counts[name].toLocaleString("en")),
    );
  });
  return html("nav.tabs", { "aria-label": "Filter" }, links);
}

/** @type {(params: URLSearchParams, paging: Paging, noun: string) => Child} */
export function pager(params, { page, pages, total }, noun) {
  /** @type {(to: number, text: string) => Element} */
  const step = (to, text) =>
    html("a.button", { href: to >= 1 && to <= pages && varied(params, { page: String(to) }) }, text);
  const place = el("span.soft", `Page ${page} of ${pages} · ${count(total, noun)}`);
  return pages > 1 &&
    html(
      "nav.pager",
      { "aria-label": "Pages of the list" },
      step(page - 1, "Previous"),
      place,
      step(page + 1, "Next"),
    );
}

/** On a narrow screen each row becomes a block. @type {(columns: string[], rows: Child[][]) => Element} */
export function table(columns, rows) {
  const head = columns.map((name) => html("th", { scope: "col" }, name));
  const body = rows.map((row) =>
    el("tr", row.map((cell, index) => html("td", { "data-label": columns[index] }, el("div", cell))))
  );
  return el("table.list", el("thead", el("tr", head)), el("tbody", body));
}

/** @param {Violation} violation */
export const violator = (
  violation,
) => [el("span.soft", `${violation.kind} `), `${violation.namespace}/${violation.name}`];
