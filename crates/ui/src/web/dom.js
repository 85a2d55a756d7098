// Builds and updates the document. A string only ever becomes a text node.

/** @import { Child } from "./types.d.ts" */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

const SVG = "http://www.w3.org/2000/svg";

/**
 * @param {string} selector A tag and its classes, as in `div.card.wide`.
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, attributes, children);
}

/** @type {(selector: string, attributes?: Attributes, ...children: Child[]) => Element} */
export function svg(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS(SVG, tag), classes, attributes, children);
}

/** An element with no attributes. @type {(selector: string, ...children: Child[]) => Element} */
export const el = (selector, ...children) => html(selector, {}, children);

/** @type {(element: Element, classes: string[], attributes: Attributes, children: Child) => Element} */
function fill(element, classes, attributes, children) {
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** @type {(child: Child) => Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child === false || child == null || child === "" ? [] : [new Text(String(child))];
}

/**
 * Makes `children` the content of `parent`, keeping the nodes that are there already,
 * and with them focus, selection and whatever the user has unfolded.
 * @type {(parent: Element, children: Child) => void}
 */
export function update(parent, children) {
  const [old, wanted] = [[...parent.childNodes], nodes(children)];
  for (const extra of old.slice(wanted.length)) extra.remove();
  wanted.forEach((next, index) => {
    const node = old[index];
    if (!node) parent.append(next);
    else if (node.nodeName !== next.nodeName) node.replaceWith(next);
    else if (node instanceof Element && next instanceof Element) updateElement(node, next);
    else if (node.nodeValue !== next.nodeValue) node.nodeValue = next.nodeValue;
  });
}

/** @type {(node: Element, next: Element) => void} */
function updateElement(node, next) {
  const value = isField(next) ? next.value : "";
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const text = next.getAttribute(name);
    // These two are the user's: what is unfolded, and the size of an editor.
    if (name === "open" || name === "style" || text === node.getAttribute(name)) continue;
    if (text === null) node.removeAttribute(name);
    else node.setAttribute(name, text);
  }
  update(node, [...next.childNodes]);
  // A field that is half filled in, such as a time, has no value yet, and must be left alone.
  if (isField(node) && node.value !== value) node.value = value;
  if (node instanceof HTMLInputElement) node.checked = next.hasAttribute("checked");
}

/** @type {(node: unknown) => node is HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} */
export function isField(node) {
  return node instanceof HTMLInputElement || node instanceof HTMLSelectElement ||
    node instanceof HTMLTextAreaElement;
}

/** @param {string} id One of those in index.html. */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
