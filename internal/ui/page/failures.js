import { act, busy } from "./actions.js";
import { byId, el, number, pill, plural, prose, redraw } from "./dom.js";
import { labelOf, openItem } from "./item.js";

function drawCause({ name, free, cause }) {
  const { category, count, examples } = cause;
  const key = `${name} ${category} ${cause.message}`;
  const link = (example) =>
    el("button.chip", { "data-key": `${key} ${labelOf(example)}`, click: () => openItem(name, example) }, labelOf(example));
  return el("li.cause", {},
    el("div.line", {}, el("strong", {}, plural(count, "item")), pill(category, "bad"), el("span.quiet", {}, `in ${name}`)),
    cause.replayable &&
      el("button", { "data-key": key, disabled: !free, title: `Every ${category} item of ${name}`, click: () => act(name, "replay", { category }) }, `Replay ${category}`),
    el("p.message", {}, cause.message),
    el("p.quiet", {}, "Next: ", prose(cause.remedy)),
    el("div.line", {}, examples.map(link), count > examples.length && el("span.quiet", {}, `and ${number(count - examples.length)} more`)));
}

export function drawFailures(migrations) {
  const groups = migrations.flatMap((m) => (m.tally?.causes ?? []).map((cause) => ({ name: m.name, free: !busy(m) && !m.unreachable, cause })));
  const counting = migrations.some((m) => !m.tally || (m.stale && m.run?.counts.failed > 0));
  const empty = groups.length === 0 && (counting ? "Counting…" : "No item has failed.");
  redraw(byId("failures"), { groups, empty }, () => (empty ? el("li.empty", {}, empty) : groups.map(drawCause)));
}
