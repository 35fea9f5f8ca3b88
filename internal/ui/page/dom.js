// Every string that reaches the page goes through append, and so is text.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

// el builds an element from "tag.class.class". An attribute that is a function is a listener.
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return build(node, attributes, children);
}

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const fill = (node, ...children) => node.replaceChildren(...present(children));

const drawn = new WeakMap();

// redraw fills a node only when its data has changed, and keeps the focus on the control with the same data-key.
export function redraw(node, data, draw) {
  const signature = JSON.stringify([data]);
  if (drawn.get(node) === signature) return;
  drawn.set(node, signature);
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(node, draw(data));
  if (focused) [...node.querySelectorAll("[data-key]")].find((control) => control.dataset.key === focused)?.focus();
}

export const number = (n) => (n ?? 0).toLocaleString("en");
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const pill = (text, tone) => el(tone ? `span.pill.${tone}` : "span.pill", {}, text);

// prose sets what a message has in backticks as code.
export const prose = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? el("code", {}, part) : part));
export const note = (tone, text) => el(`p.note.${tone}`, {}, prose(text));
