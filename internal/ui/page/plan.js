import { el, note, number, pill, plural, prose } from "./dom.js";

const headings = { deleted: "to delete", restored: "to restore", failed: "cannot be undone" };

const value = (text) => (text ? el("span.value", {}, text) : el("span.quiet", {}, "absent"));

function drawChange({ action, destination, key, item, record, fields }) {
  return el("li", {},
    el("div.line", {}, pill(action), destination, key && el("code", {}, key), el("span.quiet", {}, `item ${item}`)),
    record && el("p.message", {}, record),
    fields.map(({ name, from, to }) => el("p", {}, el("span.quiet", {}, `${name}: `), value(from), " → ", value(to))));
}

function drawCause({ category, message, item, count }) {
  return el("li", {},
    el("div.line", {}, el("strong", {}, plural(count, "item")), pill(category, "bad"), item && el("span.quiet", {}, `${count > 1 ? "such as" : "item"} ${item}`)),
    el("p.message", {}, message));
}

function drawPart({ name, counts, changes, causes, unchecked }, named) {
  const figure = ({ name: count, n }) => el("div", { class: n ? count : "zero" }, el("dt", {}, headings[count] ?? count), el("dd", {}, number(n)));
  const list = (title, entries) => entries.length > 0 && [el("h4", {}, title), el("ul.card.rows", {}, entries)];
  return el("section", { "data-name": name },
    named && el("h3", {}, name),
    el("dl.tally", {}, counts.filter((count) => count.name in headings || count.n > 0).map(figure)),
    list("What cannot be undone", causes.map(drawCause)),
    list("The first changes", changes.map(drawChange)),
    unchecked.map((text) => el("p.quiet", {}, "A plan cannot check, for ", prose(text), ".")));
}

export const drawPlan = ({ id, command, parts }) => [
  id ? el("p.quiet", {}, prose(`This runs \`${command}\`.`)) : note("warn", "Nothing of this run can be undone."),
  parts.map((part) => drawPart(part, parts.length > 1)),
];
