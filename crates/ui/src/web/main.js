// Routes, live updates and the keyboard.

/** @import { Page, Status } from "./types.d.ts" */
import { activity } from "./activity.js";
import { app } from "./app.js";
import { approvals } from "./approvals.js";
import { byId, isField, update } from "./dom.js";
import { gates } from "./gates.js";
import { overview } from "./overview.js";
import { empty } from "./parts.js";
import { playground } from "./playground.js";
import { notices, session } from "./status.js";

/** @type {Record<string, Page>} */
const PAGES = {
  "/": overview,
  "/gates": gates,
  "/app": app,
  "/activity": activity,
  "/approvals": approvals,
  "/playground": playground,
};
/** @type {Record<string, string>} */
const SHORTCUTS = { a: "/", g: "/gates", l: "/activity", p: "/playground" };
/** @type {Page} */
const NOT_FOUND = {
  title: () => "Not found",
  draw: () => Promise.resolve(empty("There is no such page", "Choose one above.")),
};

const TYPING_PAUSE = 250;
/** The server does not watch the record, so a page that shows it asks again. */
const RECORD_INTERVAL = 3000;
/** A stream also ends in the ordinary way, so only a longer gap is a loss. */
const RECONNECT_GRACE = 3000;

const main = byId("main");
let page = NOT_FOUND;
let params = new URLSearchParams();
/** @type {Status | undefined} */
let status;
let isConnected = true;
/** Counts the user's changes. An answer to an earlier one is dropped. */
let revision = 0;
let isDrawing = false;
let isOutdated = false;

/** Draws the page afresh. Calls that come meanwhile become one more drawing. */
async function draw() {
  isOutdated = true;
  if (isDrawing || !status) return;
  isDrawing = true;
  while (isOutdated) {
    isOutdated = false;
    const asked = revision;
    try {
      /** @param {Record<string, string>} extra */
      const share = (extra) => asked === revision && setLink(extra);
      const content = await page.draw({ params: new URLSearchParams(params), status, share });
      if (asked === revision) update(main, content);
    } catch (error) {
      // With the server gone, the last drawing stays under a notice.
      const isGone = error instanceof TypeError && main.hasChildNodes();
      if (!isGone) update(main, empty("This page cannot be shown", String(error)));
      console.error(error);
    }
  }
  isDrawing = false;
}

/** Puts the parameters in the address. @param {Record<string, string>} extra */
function setLink(extra = {}) {
  const all = new URLSearchParams([...params, ...Object.entries(extra)]);
  history.replaceState(null, "", location.pathname + (all.size ? (page.usesFragment ? "#" : "?") + all : ""));
}

function route() {
  const next = PAGES[location.pathname] ?? NOT_FOUND;
  if (next !== page) main.replaceChildren();
  page = next;
  params = new URLSearchParams(page.usesFragment ? location.hash.slice(1) : location.search);
  page.open?.(params);
  revision += 1;
  document.title = `${page.title(params)} · Tidegate`;
  const current = page === app ? "/" : location.pathname;
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.getAttribute("href") === current ? "page" : null;
  }
  draw();
}

/** @type {(address: string, stays?: boolean) => void} */
function go(address, stays = false) {
  clearTimeout(typing);
  history.pushState(null, "", address);
  route();
  if (stays) return;
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

addEventListener("popstate", route);

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[href]");
  if (!(link instanceof HTMLAnchorElement) || link.target || link.hasAttribute("download")) return;
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (link.matches(".skip")) main.focus();
  else go(link.href, "stay" in link.dataset);
});

/** @type {ReturnType<typeof setTimeout> | undefined} */
let typing;

// Every field is a parameter of the link, so that each view can be shared.
main.addEventListener("input", ({ target }) => {
  if (!isField(target)) return;
  const isOff = target instanceof HTMLInputElement && target.type === "checkbox" && !target.checked;
  const isTime = target.type === "datetime-local" && target.value !== "";
  const value = isOff ? "" : isTime ? new Date(target.value).toISOString() : target.value;
  if (value || page.usesFragment) params.set(target.name, value);
  else params.delete(target.name);
  params.delete("page");
  params.delete("before");
  revision += 1;
  clearTimeout(typing);
  typing = setTimeout(() => {
    setLink();
    draw();
  }, TYPING_PAUSE);
});

let previousKey = "";

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (isField(event.target)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const destination = previousKey === "g" && SHORTCUTS[event.key];
  previousKey = destination ? "" : event.key;
  if (destination) {
    go(destination);
  } else if (event.key === "/") {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (main.querySelector("[type=search], textarea"))?.focus();
  } else if (event.key === "j" || event.key === "k") {
    const rows = /** @type {HTMLElement[]} */ ([...main.querySelectorAll("[data-row]")]);
    const index = rows.findIndex((row) => row === document.activeElement);
    rows[Math.max(0, index + (event.key === "j" ? 1 : -1))]?.focus();
  }
});

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
});

function showStatus() {
  const known = status ?? { user: "", sources: [] };
  update(byId("session"), session(known, isConnected));
  update(byId("notices"), notices(known, isConnected));
}

/** @type {EventSource | undefined} */
let events;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let grace;

/** A browser has few connections to one host, so a hidden tab gives its own up. */
function listen() {
  events?.close();
  if (document.hidden && status) return;
  events = new EventSource("/api/events");
  events.onmessage = (event) => {
    clearTimeout(grace);
    [status, isConnected, grace] = [JSON.parse(event.data), true, undefined];
    showStatus();
    draw();
  };
  events.onerror = () => {
    // After an error status, such as a proxy's, the browser does not try again itself.
    if (events?.readyState === EventSource.CLOSED) setTimeout(listen, RECONNECT_GRACE);
    grace ??= setTimeout(() => {
      isConnected = false;
      showStatus();
    }, RECONNECT_GRACE);
  };
}

document.addEventListener("visibilitychange", listen);
setInterval(() => page.showsRecord && isConnected && !document.hidden && draw(), RECORD_INTERVAL);
byId("zone").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
route();
listen();
