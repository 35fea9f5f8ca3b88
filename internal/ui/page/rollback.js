import { get, latestOnly, post } from "./api.js";
import { byId, el, fill, note, number, prose, when } from "./dom.js";

const nextSignal = latestOnly();
const [dialog, scope, body, confirm] = ["rollback", "scope", "plan", "confirm"].map(byId);

let name;
let plan;

function showPlan(next, ...content) {
  plan = next;
  confirm.disabled = !next;
  fill(body, content);
}

const showRefusal = (error) => showPlan(undefined, note("bad", error.message), el("button", { click: makePlan }, "Plan again"));

function drawPlan({ command, counts }) {
  const figure = (label, n) => el("div", { class: n ? "" : "zero" }, el("dt", {}, label), el("dd", {}, number(n)));
  return [
    el("dl.tally", {}, figure("to delete", counts.deleted), figure("to restore", counts.restored), figure("cannot be undone", counts.failed)),
    el("p.quiet", {}, prose(`This runs \`${command}\`. A record that someone has edited at the destination is left as it is, and its item fails as a conflict.`)),
  ];
}

async function makePlan() {
  const signal = nextSignal();
  showPlan(undefined, el("p.empty", {}, "Planning…"));
  try {
    const made = await post(`migrations/${name}/plan`, { run: Number(scope.value) }, signal);
    if (!signal.aborted) showPlan(made, drawPlan(made));
  } catch (error) {
    if (!signal.aborted) showRefusal(error);
  }
}

export async function askRollback(migration) {
  name = migration;
  fill(byId("rollback-title"), `Roll back ${name}?`);
  fill(scope, el("option", { value: 0 }, "Everything that it wrote"));
  const everything = scope.firstChild;
  dialog.showModal();
  makePlan();
  // Without the list, everything can still be undone.
  const runs = await get(`migrations/${name}/runs`).catch(() => []);
  everything.after(...runs.map((run) => el("option", { value: run.number }, `Only run ${run.number}, ${when(run.opened)}`)));
}

dialog.addEventListener("close", () => dialog.open || nextSignal());
scope.addEventListener("change", makePlan);
confirm.addEventListener("click", async () => {
  const { id } = plan;
  const signal = nextSignal();
  confirm.disabled = true;
  try {
    await post(`migrations/${name}/rollback`, { plan: id });
    if (!signal.aborted) dialog.close();
  } catch (error) {
    if (!signal.aborted) showRefusal(error);
  }
});
