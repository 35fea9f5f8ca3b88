import { act, canPress, drawError, errorAt, labels } from "./actions.js";
import { get, latestOnly } from "./api.js";
import { byId, el, fill, note, number, pill, plural, prose, redraw } from "./dom.js";
import { labelOf, openItem } from "./item.js";
import { askRollback } from "./rollback.js";

const nextSignal = latestOnly();

const chip = (name, place, item) =>
  el("button.chip", { "data-key": `${name} ${place} ${labelOf(item)}`, click: () => openItem(name, item) }, labelOf(item));

// openCause shows one page of a cause's items.
async function openCause(name, cause, skip) {
  const [dialog, body, pages, signal] = [byId("cause"), byId("cause-items"), byId("cause-pages"), nextSignal()];
  fill(byId("cause-title"), `${plural(cause.count, "item")} of ${name}: ${cause.category}`);
  fill(body, el("li.empty", {}, "Loading…"));
  fill(pages);
  if (!dialog.open) dialog.showModal();
  try {
    const { items, next, previous } = await get(`migrations/${name}/cause`, { id: cause.id, skip }, signal);
    const turn = (text, to) => el("button", { disabled: to === undefined, click: () => openCause(name, cause, to) }, text);
    fill(body,
      items.map(({ item, message }) => el("li", {}, chip(name, cause.id, item), el("p.message", {}, message))),
      items.length === 0 && el("li.empty", {}, "No more items have this cause."));
    fill(pages, items.length > 0 && el("span.quiet", {}, `${number(skip + 1)} to ${number(skip + items.length)}`), turn("Previous", previous), turn("Next", next));
    [...pages.querySelectorAll("button:enabled")].at(-1)?.focus();
  } catch (error) {
    if (!signal.aborted) fill(body, el("li", {}, note("bad", error.message)));
  }
}

function drawRemedyButton(name, { id, category, remedy: { action } }, enabled) {
  const button = (text, click, title) => el("button", { "data-key": `${name} ${id}`, disabled: !enabled, title, click }, text);
  if (action === "replay") return button(`Replay ${category}`, () => act(name, id, action, { category }), `Every ${category} item of ${name}`);
  if (action === "rollback") return button(labels[action], () => askRollback(name, id));
  return action in labels && button(labels[action], () => act(name, id, action));
}

function drawCause({ name, cause, stale, enabled, error }) {
  const { id, category, count, examples } = cause;
  return el("li.cause", {},
    el("div.line", {}, el("strong", {}, stale && "~", plural(count, "item")), pill(category, "bad"), el("span.quiet", {}, `in ${name}`)),
    drawRemedyButton(name, cause, enabled),
    drawError(error),
    el("p.message", {}, cause.message),
    el("p.quiet", {}, "Next: ", prose(cause.remedy.text)),
    el("div.line", {},
      examples.map((item) => chip(name, id, item)),
      count > examples.length &&
        el("button.link", { "data-key": `${name} ${id} all`, click: () => openCause(name, cause, 0) }, `and ${number(count - examples.length)} more`)));
}

export function drawFailures(migrations, offline) {
  const groups = migrations.flatMap((m) =>
    m.causes.map((cause) =>
      ({ name: m.name, cause, stale: m.causes_stale, enabled: canPress(m, cause.remedy.action, offline), error: errorAt(m, cause.id) })));
  const counting = migrations.some((m) => !m.tally || m.tally.failed > 0);
  const empty = groups.length === 0 && (counting ? "Counting…" : "No item has failed.");
  redraw(byId("failures"), { groups, empty }, () => (empty ? el("li.empty", {}, empty) : groups.map(drawCause)));
}
