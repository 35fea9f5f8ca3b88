import { dropOutdated } from "./actions.js";
import { get, takeToken } from "./api.js";
import { drawChart } from "./chart.js";
import { byId, el, fill, note, prose, redraw } from "./dom.js";
import { drawFailures } from "./failures.js";
import { search } from "./item.js";
import { drawMigrations } from "./migrations.js";

const pollEvery = 500;
const pollTimeout = 5000;

// The migrations as last known, and whether that may be long ago.
let migrations = [];
let offline = false;

function drawReplicas(replicas) {
  if (replicas.length === 0) return el("li.empty", {}, "No run, processor or rollbacker is up.");
  return replicas.map((r) =>
    el("li", {},
      el("div.line", {}, el("strong", {}, r.program), el("span.quiet", {}, `${r.host} · pid ${r.pid}`), el("span.quiet.version", { title: r.version }, r.version)),
      (r.doing.length > 0 ? r.doing : ["idle"]).map((doing) => el("p.quiet", {}, doing))));
}

function drawConnection(state, tone, problem) {
  byId("connection").className = `pill ${tone}`;
  redraw(byId("connection"), state, () => state);
  byId("banner").hidden = !problem;
  redraw(byId("banner"), problem, () => problem && prose(problem));
  offline = Boolean(problem);
  byId("board").classList.toggle("behind", offline);
}

function drawWithButtons() {
  drawMigrations(migrations, offline);
  drawFailures(migrations, offline);
}

const drawStrays = (names) =>
  names.map((name) => note("warn", `A rollback command waits for "${name}", which is no migration. A rollbacker will refuse it.`));

function showBoard(shown) {
  byId("gate").hidden = shown;
  byId("board").hidden = byId("search").hidden = !shown;
}

function draw(overview) {
  showBoard(true);
  redraw(byId("where"), `${overview.definition} · ${overview.namespace}`, (text) => text);
  if (overview.problem) drawConnection("Waiting for NATS", "warn", `${overview.problem}. This is the last that was known.`);
  else drawConnection("Live", "good");
  migrations = overview.migrations;
  migrations.forEach(dropOutdated);
  redraw(byId("strays"), overview.strays, drawStrays);
  redraw(byId("throughput"), overview.throughput, drawChart);
  redraw(byId("replicas"), overview.replicas, drawReplicas);
}

async function poll() {
  try {
    draw(await get("overview", {}, AbortSignal.timeout(pollTimeout)));
  } catch (error) {
    if (error.status !== 401) return drawConnection("Disconnected", "bad", `${error.message} This is the last that was known; trying again.`);
    showBoard(false);
    drawConnection("Locked", "warn");
    fill(byId("gate"), prose("Open the link that `jetferry ui` printed. It holds a token, which is new at each start."));
  }
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  search(byId("identity").value);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input") || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  byId("identity").select();
  byId("identity").focus();
});
addEventListener("hashchange", takeToken);
addEventListener("attempt", drawWithButtons);

async function keepPolling() {
  // A hidden tab does not ask, so that the server stops counting for it.
  if (!document.hidden) await poll().then(drawWithButtons);
  setTimeout(keepPolling, pollEvery);
}

takeToken();
keepPolling();
