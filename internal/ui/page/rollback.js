import { noteJob } from "./actions.js";
import { get, latestOnly, post } from "./api.js";
import { listCounts } from "./counts.js";
import { byId, el, fill, note, when } from "./dom.js";
import { drawPlan } from "./plan.js";

const nextSignal = latestOnly();
const [dialog, scopes, body, confirm] = ["rollback", "scopes", "plan", "confirm"].map(byId);

let name;
// place is that of the button which opened the dialog.
let place;
let scope;
let plan;

function showPlan(next, ...content) {
  plan = next;
  confirm.disabled = !next?.id;
  fill(byId("rollback-title"), next?.parts.length > 1 ? `Roll back ${next.parts.length} migrations?` : `Roll back ${name}?`);
  fill(body, content);
}

const showRefusal = (error) => showPlan(undefined, note("bad", error.message), el("button", { click: () => makePlan(scope) }, "Plan again"));

async function makePlan(chosen) {
  const signal = nextSignal();
  scope = chosen;
  showPlan(undefined, el("p.empty", {}, "Planning…"));
  try {
    const made = await post(`migrations/${name}/plan`, scope, signal);
    if (!signal.aborted) showPlan(made, drawPlan(made));
  } catch (error) {
    if (!signal.aborted) showRefusal(error);
  }
}

const choice = (value, title, detail) =>
  el("label", {},
    el("input", { type: "radio", name: "scope", change: () => makePlan(value) }),
    el("span.choice", {}, title), detail && el("span.quiet", {}, detail));

function runChoice({ number: run, first_window: first, what, state, opened, counts }) {
  const summed = first < run ? `runs ${first} to ${run} together: ` : "";
  return choice({ run }, `Only run ${run}`, `${what}, ${state}, ${when(opened)}: ${summed}${listCounts(counts)}`);
}

function drawChoices({ dependents, others, runs }) {
  return [
    dependents.length > 0 && choice({ dependents: true }, "With those that depend on it", dependents.join(", ")),
    others.length > 0 && choice({ all: true }, "All migrations", [name, ...dependents, ...others].join(", ")),
    runs.map(runChoice),
  ];
}

export async function askRollback(migration, pressed) {
  [name, place] = [migration, pressed];
  const [everything, rest] = [choice({}, `Everything that ${name} wrote`), el("div")];
  everything.control.checked = true;
  fill(scopes, everything, rest);
  dialog.showModal();
  makePlan({});
  fill(rest, await get(`migrations/${name}/choices`).then(drawChoices, (error) => note("bad", `The other choices are not known: ${error.message}`)));
}

dialog.addEventListener("close", () => dialog.open || nextSignal());
confirm.addEventListener("click", async () => {
  const [{ id }, migration, pressed] = [plan, name, place];
  const signal = nextSignal();
  confirm.disabled = true;
  try {
    noteJob(migration, pressed, await post(`migrations/${migration}/rollback`, { plan: id }));
    if (!signal.aborted) dialog.close();
  } catch (error) {
    if (!signal.aborted) showRefusal(error);
  }
});
