// A Pipeline's environments, drawn from left to right.

/** @import { Stage } from "./types.d.ts" */
import { html, svg } from "./dom.js";
import { icon, words } from "./parts.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [176, 78, 48, 16];
const LINE_CHARS = 19;

/** @param {string} text */
const cut = (text) => text.length > LINE_CHARS ? `${text.slice(0, LINE_CHARS - 1)}…` : text;

/** Each stage goes one column past the last that it waits for. The server has ruled out cycles. @param {Stage[]} stages */
function layout(stages) {
  const after = new Map(stages.map((stage) => [stage.name, stage.after]));
  /** @type {Map<string, number>} */
  const depths = new Map();
  /** @type {(name: string) => number} */
  const depth = (name) => {
    const found = depths.get(name) ?? Math.max(-1, ...(after.get(name) ?? []).map(depth)) + 1;
    depths.set(name, found);
    return found;
  };
  /** @type {string[][]} */
  const columns = [];
  for (const { name } of stages) (columns[depth(name)] ??= []).push(name);
  const tallest = Math.max(...columns.map((column) => column.length));
  /** @param {string} name */
  const place = (name) => {
    const column = columns[depth(name)];
    const row = column.indexOf(name) + (tallest - column.length) / 2;
    return { x: depth(name) * (WIDTH + ACROSS) + 1, y: row * (HEIGHT + DOWN) + 1 };
  };
  return {
    place,
    width: columns.length * (WIDTH + ACROSS) - ACROSS + 2,
    height: tallest * (HEIGHT + DOWN) - DOWN + 2,
  };
}

/** @param {Stage[]} stages */
export function graph(stages) {
  const { place, width, height } = layout(stages);
  const edges = stages.flatMap((stage) =>
    stage.after.map((name) => {
      const [from, to] = [place(name), place(stage.name)];
      const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x - 2, to.y + HEIGHT / 2];
      const bend = x2 - ACROSS / 2 - 2;
      return svg("path.edge", {
        d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2 - 6} ${y2}H${x2}m-5 -4l5 4l-5 4`,
      });
    })
  );
  const nodes = stages.map(({ name, after, flow }) => {
    const { x, y } = place(name);
    const tone = flow?.tone ?? "idle";
    return svg(
      `g.node.${tone}`,
      { transform: `translate(${x} ${y})` },
      svg("title", {}, after.length ? `${name}, after ${after.join(", ")}` : name),
      svg("rect", { width: WIDTH, height: HEIGHT, rx: 8 }),
      svg("text.name", { x: 12, y: 23 }, cut(name)),
      svg("text.version", { x: 12, y: 43 }, cut(flow?.version ?? "–")),
      svg("svg", { x: 12, y: 53, width: 14, height: 14 }, icon(tone)),
      svg("text.word", { x: 31, y: 64.5 }, cut(flow ? words(flow.state) : "Not reached")),
    );
  });
  return html(
    "div.graph",
    { tabindex: 0, role: "group", "aria-label": "Promotion graph" },
    svg("svg", { width, height }, edges, nodes),
  );
}
