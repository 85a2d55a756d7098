// Apps against environments.

/** @import { Context, Overview, Page } from "./types.d.ts" */
import { cause, door } from "./calendar.js";
import { cell } from "./cell.js";
import { el, html } from "./dom.js";
import {
  address,
  appAddress,
  empty,
  environmentChoice,
  heading,
  more,
  pager,
  request,
  search,
  state,
  tabs,
  violationCount,
} from "./parts.js";
import { isPartial, obstacle } from "./status.js";

const TABS = { all: "All", waiting: "Waiting", failing: "Failing", violating: "Breaking a rule" };
const HISTORIES = "releasehistories.tidegate.io";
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
      data.apps.length ? matrix(data, isPartial(context.status, HISTORIES)) : nothing(data, context),
      pager(params, data.paging, "app"),
    ];
  },
};

/** @type {(data: Overview, context: Context) => Element} */
function nothing(data, { status }) {
  if (data.environments.length) return empty("No app matches", html("a", { href: "/" }, "Show all apps"));
  const reason = obstacle(status, HISTORIES);
  if (reason) return empty("No releases can be shown", reason);
  return empty(
    "Nothing has been deployed yet",
    isPartial(status, HISTORIES) && "That is, in the namespaces that are shown. ",
    "A workload appears here once Tidegate's controller has seen it. Try ",
    el("code", "kubectl create deployment hello --image=nginx:1.27"),
    ", and put its Namespace in an environment with the label ",
    el("code", "tidegate.io/environment"),
    ".",
  );
}

/** @type {(data: Overview, hidesApps: boolean) => Element} */
function matrix({ apps, columns }, hidesApps) {
  const isGrid = columns.total <= MAX_COLUMNS;
  const told = new Map(
    columns.items.map(({ environment, verdict }) => [environment, [...verdict.closed, ...verdict.unread]]),
  );
  const heads = columns.items.map((column) => {
    const link = html(
      "a",
      { href: address("/gates", { environment: column.environment }) },
      column.environment,
    );
    return html("th", { scope: "col" }, link, door(column), cause(column));
  });
  if (columns.total > heads.length) heads.push(el("td", more(columns, "environment")));
  const rows = apps.map(({ name, violations, cells }) => {
    const places = isGrid
      ? columns.items.map((column) => column.environment)
      : cells.items.map((entry) => entry.environment);
    const entries = places.map((place) => {
      const found = cells.items.find((entry) => entry.environment === place);
      const absence = hidesApps ? "Not in the namespaces that are shown" : "Not deployed";
      if (!found) return html("td.vacant", { "aria-label": absence, title: absence }, "–");
      return el("td", el("span.place", place), cell(found, name, { told: told.get(place) }));
    });
    const title = html(
      "th",
      { scope: "row" },
      html("a", { href: appAddress(name), "data-row": true }, name),
      violations.total > 0 && state("bad", violationCount(violations)),
      more(cells, "environment"),
    );
    return el("tr", title, entries);
  });
  const head = el("thead", el("tr", html("th.corner", { scope: "col" }, "App"), heads));
  return el("div.card", el(isGrid ? "table.matrix" : "table.matrix.loose", head, el("tbody", rows)));
}
