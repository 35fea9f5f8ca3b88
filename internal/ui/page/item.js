import { get, latestOnly } from "./api.js";
import { byId, el, fill, note, pill, prose } from "./dom.js";

const tones = { migrated: "good", failed: "bad", pending: "warn" };
const nextSignal = latestOnly();

export const labelOf = (reference) => (reference.row ? `row ${reference.row}` : reference.id);

// show opens the dialog, and fills it with what load gives unless something else was asked for since.
async function show(title, load) {
  const signal = nextSignal();
  fill(byId("item-title"), title);
  fill(byId("item-body"), el("p.empty", {}, "Loading…"));
  if (!byId("item").open) byId("item").showModal();
  byId("item").querySelector("button").focus();
  const content = await load(signal).catch((error) => note("bad", error.message));
  if (!signal.aborted) fill(byId("item-body"), content);
}

export const openItem = (name, reference) =>
  show(labelOf(reference), async (signal) => drawItem(name, reference, await get(`migrations/${name}/item`, reference, signal)));

export const search = (id) =>
  show(id, async (signal) => {
    const matches = await get("search", { id }, signal);
    if (matches.length === 1) return openItem(matches[0].migration, { id });
    if (matches.length === 0) {
      return el("p.empty", {}, prose('No migration tracks this identity. It must match exactly; give a composite as a JSON array, such as `["eu", 42]`.'));
    }
    return [
      el("p.quiet", {}, "Several migrations track this identity."),
      el("ul.card.rows", {}, matches.map(({ migration, state }) =>
        el("li.line", {}, el("button", { click: () => openItem(migration, { id }) }, migration), pill(state, tones[state])))),
    ];
  });

function drawItem(name, reference, { state, failure, records, ...source }) {
  return [
    el("p.line", {}, pill(state, tones[state]), el("span.quiet", {}, `in ${name}`)),
    failure && drawFailure(failure),
    records.map(drawRecord),
    drawSought(name, reference, [...new Set(records.flatMap((record) => record.sought))], source),
    records.length === 0 && el("p.quiet", {}, "It has no record at any destination."),
  ];
}

function drawSought(name, reference, fields, { source_read: read, source_error: error }) {
  return fields.length > 0 &&
    el("div.sought", {},
      el("p.quiet", {}, `Tracking keeps only a hash of what was written to ${fields.join(", ")}. `, read && "The item in the source does not map to that now."),
      error && note("warn", error),
      !read && el("button", { click: () => openItem(name, { ...reference, source: true }) }, "Look in the source"));
}

function drawFailure({ category, message, remedy, run, payload }) {
  return el("section", {},
    el("div.line", {}, el("h3", {}, "Failure"), pill(category, "bad"), run && el("span.quiet", {}, `in run ${run}`)),
    el("p.message", {}, message),
    el("p.quiet", {}, "Next: ", prose(remedy)),
    payload && el("details", { open: true }, el("summary", {}, "Payload"), el("pre", { tabindex: 0 }, payload)));
}

function drawRecord(record) {
  const runs = record.runs.map((run) => run || "earlier ones").join(", ");
  const origin = record.existed ? "It was there before jetferry." : "jetferry created it.";
  return el("section", {},
    el("div.line", {}, el("h3", {}, record.destination), record.key && el("code", {}, record.key), record.in_doubt && pill("in doubt", "warn")),
    el("p.quiet", {}, `${origin} Written by run${record.runs.length > 1 ? "s" : ""} ${runs}.`),
    record.in_doubt && note("warn", "The last write or undo may or may not have landed. The next run or rollback settles that."),
    record.unread && note("plain", `No diff with the destination: ${record.unread}`),
    record.missing && note("warn", "The destination does not have this record now."),
    drawDiff(record));
}

function drawDiff(record) {
  const columns = [
    record.existed && ["before", "Before jetferry"],
    record.updated && ["previous", "Before the last update"],
    record.fields.some((field) => field.ours) && ["written", "Last written"],
    !record.unread && !record.missing && ["now", "Now at the destination"],
  ].filter(Boolean);
  const cell = (field, [time, label], i) => {
    const value = field[time];
    const earlier = columns.slice(0, i).map(([other]) => field[other]).findLast((known) => known !== undefined);
    const changed = value !== undefined && earlier !== undefined && value !== earlier;
    const lacking = time === "written" && field.ours ? "unknown" : "–";
    const text = value ? el(changed ? "mark" : "span", {}, value) : el("span.quiet", {}, value === "" ? "absent" : lacking);
    return el("td", { "data-label": label, class: time }, text);
  };
  const row = (field) =>
    el(field.edited ? "tr.edited" : "tr", {},
      el("th", { scope: "row" }, field.name, " ", field.edited && pill("edited since", "warn"), !field.ours && pill("not ours")),
      columns.map((column, i) => cell(field, column, i)));
  return columns.length > 0 &&
    el("table.diff", {},
      el("thead", {}, el("tr", {}, ["Field", ...columns.map(([, label]) => label)].map((label) => el("th", { scope: "col" }, label)))),
      el("tbody", {}, record.fields.map(row)));
}
