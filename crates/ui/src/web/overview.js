// Apps against environments.

/** @import { Context, Overview, Page } from "./types.d.ts" */
import { closedNow, door } from "./calendar.js";
import { cell } from "./cell.js";
import { el, html } from "./dom.js";
import {
  address,
  appAddress,
  count,
  empty,
  environmentChoice,
  heading,
  more,
  pager,
  request,
  search,
  state,
  tabs,
} from "./parts.js";
import { hidesGates, obstacle } from "./status.js";

const TABS = { all: "All", waiting: "Waiting", failing: "Failing", violating: "Breaking a rule" };
/** With more environments than this, each app lists its own. */
const MAX_COLUMNS = 5;

/** @type {Page} */
export const overview = {
  title: () => "Apps",
  async draw(context) {
    const { params } = context;
    const data = /** @type {Overview} */ (await request(`/api/overview?${params}`));
    return [
      heading(
        "Apps",
        "What runs where, and what holds the next release.",
        search(params, "Search apps, versions, images"),
        environmentChoice(params, data.environments),
      ),
      tabs(params, TABS, data.counts),
      data.apps.length ? matrix(data, hidesGates(context.status)) : nothing(data, context),
      pager(params, data.paging, "app"),
    ];
  },
};

/** @type {(data: Overview, context: Context) => Element} */
function nothing(data, { status }) {
  if (data.environments.length) return empty("No app matches", html("a", { href: "/" }, "Show all apps"));
  const reason = obstacle(status, "releasehistories.tidegate.io");
  if (reason) return empty("No releases can be shown", reason);
  return empty(
    "Nothing has been deployed yet",
    "A workload appears here once Tidegate's controller has seen it. Try ",
    el("code", "kubectl create deployment hello --image=nginx:1.27"),
    ", and put its Namespace in an environment with the label ",
    el("code", "tidegate.io/environment"),
    ".",
  );
}

/** @type {(data: Overview, isBlind: boolean) => Element} */
function matrix({ apps, columns, now }, isBlind) {
  const isGrid = columns.total <= MAX_COLUMNS;
  const told = new Map(columns.items.map((column) => [column.environment, closedNow(column, now)]));
  const heads = columns.items.map((column) => {
    const link = html(
      "a",
      { href: address("/gates", { environment: column.environment }) },
      column.environment,
    );
    return html("th", { scope: "col" }, link, door(column, now, isBlind));
  });
  if (columns.total > heads.length) heads.push(el("td", more(columns, "environment")));
  const rows = apps.map(({ name, violations, cells }) => {
    const places = isGrid
      ? columns.items.map((column) => column.environment)
      : cells.items.map((entry) => entry.environment);
    const entries = places.map((place) => {
      const found = cells.items.find((entry) => entry.environment === place);
      if (!found) return html("td.vacant", { "aria-label": "Not deployed" }, "–");
      return el("td", el("span.place", place), cell(found, name, { told: told.get(place) }));
    });
    const title = html(
      "th",
      { scope: "row" },
      html("a", { href: appAddress(name), "data-row": true }, name),
      violations > 0 && state("bad", count(violations, "violation")),
      more(cells, "environment"),
    );
    return el("tr", title, entries);
  });
  const head = el("thead", el("tr", html("th.corner", { scope: "col" }, "App"), heads));
  return el("div.card", el(isGrid ? "table.matrix" : "table.matrix.loose", head, el("tbody", rows)));
}
