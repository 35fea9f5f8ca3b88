import { act, attemptOf, busy } from "./actions.js";
import { byId, el, note, number, pill, prose, redraw, when } from "./dom.js";
import { askRollback } from "./rollback.js";

const outcomes = ["created", "updated", "unchanged", "skipped", "deleted", "restored", "failed", "orphaned", "pruned", "repeats", "forgotten", "imported", "resolved"];
const working = { migrate: "Running", replay: "Replaying", rollback: "Rolling back" };

const follows = (follower) => ["copying", "following", "paused"].includes(follower?.state);

function stateOf({ loaded, run, progress, tally, follower }) {
  if (follower?.state === "paused") return ["Paused", "warn"];
  if (follower?.state === "following") return follower.reason ? ["Held up", "warn"] : ["Following", tally?.failed ? "bad" : "live"];
  if (!run) return [loaded ? "Not run yet" : "Loading"];
  if (progress.unattended) return ["Unattended", "warn"];
  if (progress.live) return run.state === "paused" ? ["Paused", "warn"] : [working[run.kind] ?? "Running", "live"];
  if (run.state === "stopped") return ["Stopped", "warn"];
  if (run.counts.failed || tally?.failed) return ["Has failures", "bad"];
  return run.kind === "rollback" ? ["Rolled back"] : ["Done", "good"];
}

function drawTitle({ name, after, state }) {
  return [el("div.line", {}, el("h3", {}, name), pill(...state)), after.length > 0 && el("p.quiet", {}, `after ${after.join(", ")}`)];
}

function drawProgress({ name, loaded, run, progress }) {
  if (!run) return [el("div.meter"), el("p.quiet", {}, loaded ? prose(`Start it with \`jetferry run ${name}\`.`) : "Loading…")];
  const { read, processed, live, discovering } = progress;
  const { failed = 0 } = run.counts;
  const share = (tone, n) => {
    const part = el(`span.${tone}`);
    part.style.width = `${(100 * n) / Math.max(read, 1)}%`;
    return n > 0 && part;
  };
  const done = `${number(processed)} of ${number(read)}${discovering ? " so far" : ""}`;
  const parts = outcomes.filter((outcome) => run.counts[outcome]).map((outcome) => `${number(run.counts[outcome])} ${outcome}`);
  const title = `${run.kind === "migrate" ? "Run" : `${run.kind[0].toUpperCase()}${run.kind.slice(1)}, run`} ${run.number}`;
  return [
    el("div.meter", { role: "progressbar", "aria-label": name, "aria-valuemax": read, "aria-valuenow": processed, "aria-valuetext": done },
      share({ done: "good", stopped: "warn" }[run.state] ?? "live", processed - failed), share("bad", failed)),
    el("p.quiet", { title: `Opened ${when(run.opened)}` }, `${title}: `, [processed < read || live ? done : "", ...parts].filter(Boolean).join(" · ") || "nothing to do"),
  ];
}

function drawTally({ tally, stale }) {
  return ["migrated", "failed", "pending", "skipped"].map((state) =>
    el("div", { class: [state, tally?.[state] ? "" : "zero", stale ? "stale" : ""].join(" "), title: stale && "As last counted" },
      el("dt", {}, state), el("dd", {}, stale && tally?.[state] > 0 && "~", tally ? number(tally[state]) : "…")));
}

function drawButtons({ name, liveRun, stopping, replayable, undoable }) {
  const button = (action, text, enabled, click) =>
    el("button", { "data-key": action, "aria-label": `${text} ${name}`, disabled: !enabled, click }, text);
  if (liveRun) return button("stop", stopping ? "Stopping" : "Stop", !stopping, () => act(name, "stop", { run: liveRun }));
  return [
    button("replay", "Replay", replayable, () => act(name, "replay", {})),
    button("rollback", "Roll back", undoable, () => askRollback(name)),
  ];
}

function followerNote({ state, by, lag_seconds: lag, slot, reason }) {
  const behind = lag === undefined ? "" : `, lag ${lag < 10 ? lag.toFixed(1) : number(Math.round(lag))} s`;
  if (state === "following") return [reason ? "warn" : "plain", by && `Following by ${by}${behind}${reason ? `: ${reason}` : ""}`];
  const held = slot && state !== "copying" ? `. The source keeps its log for slot \`${slot}\`` : "";
  return ["warn", reason && `The follower is ${state}${behind}: ${reason}${held}`];
}

function notesOf({ run, progress, job, unreachable, uncounted, name, follower }) {
  return [
    follower ? followerNote(follower) : [],
    ["bad", attemptOf(name).error],
    ["bad", job?.error && `\`${job.command}\` did not finish: ${job.error}`],
    ["plain", job?.running && `Running \`${job.command}\``],
    ["warn", progress?.unattended && "Nobody is working on this run. Start a processor, run it again, or stop it."],
    ["warn", run?.reason && !progress.unattended && `Run ${run.number} ended early: ${run.reason}`],
    ["warn", uncounted && `The items could not be counted: ${uncounted}`],
    ["plain", unreachable && `No replay, rollback or diff from here: ${unreachable}`],
  ].filter(([, text]) => text);
}

// The parts of a row are redrawn apart, so that progress never replaces a button under the pointer.
export function drawMigrations(migrations) {
  const list = byId("migrations");
  redraw(list, migrations.map((m) => m.name), (names) =>
    names.map((name) =>
      el("li.migration", { "data-name": name }, el("div.title"), el("div.progress"), el("dl.tally"), el("div.actions"), el("div.notes", { role: "status" }))));
  migrations.forEach((m, i) => {
    const [title, bar, tally, buttons, notes] = list.children[i].children;
    const { name, run, progress } = m;
    const free = !busy(m) && !m.unreachable;
    redraw(title, { name, after: m.after, state: stateOf(m) }, drawTitle);
    redraw(bar, { name, loaded: m.loaded, run, progress }, drawProgress);
    redraw(tally, { tally: m.tally, stale: m.stale }, drawTally);
    redraw(buttons, {
      name,
      liveRun: follows(m.follower) ? "follower" : progress?.live && progress.run_id,
      stopping: attemptOf(name).pending === "stop",
      replayable: free && Boolean(m.tally?.causes.some((cause) => cause.replayable)),
      undoable: free && Boolean(run) && (!m.tally || m.tally.migrated + m.tally.failed + m.tally.pending > 0),
    }, drawButtons);
    redraw(notes, notesOf(m), (all) => all.map(([tone, text]) => note(tone, text)));
  });
}
