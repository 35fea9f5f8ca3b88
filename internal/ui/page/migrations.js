import { act, canPress, drawError, errorAt, labels, pendingOf, row } from "./actions.js";
import { listCounts } from "./counts.js";
import { byId, el, note, number, pill, plural, prose, redraw, when } from "./dom.js";
import { askRollback } from "./rollback.js";

const tones = {
  running: "live", following: "live", done: "good", "has failures": "bad",
  paused: "warn", unattended: "warn", unfinished: "warn", "partly rolled back": "warn",
};

function drawTitle({ name, after, state = "counting…" }) {
  return [
    el("div.line", {}, el("h3", {}, name), pill(state[0].toUpperCase() + state.slice(1), tones[state])),
    after.length > 0 && el("p.quiet", {}, `after ${after.join(", ")}`),
  ];
}

function drawProgress({ name, state, run, progress }) {
  if (!run) return [el("div.meter"), el("p.quiet", {}, state ? "No run yet" : "Loading…")];
  const { read, advanced, failed, live, discovering } = progress;
  const share = (tone, n) => {
    const part = el("span", { class: tone });
    part.style.width = `${(100 * n) / Math.max(read, 1)}%`;
    return n > 0 && part;
  };
  const done = `${number(advanced)} of ${number(read)}${discovering ? " so far" : ""}`;
  return [
    el("div.meter", { role: "progressbar", "aria-label": name, "aria-valuemax": read, "aria-valuenow": advanced, "aria-valuetext": done },
      share(state === "has failures" ? "good" : tones[state], advanced - failed), share("bad", failed)),
    el("p.quiet", { title: `Opened ${when(run.opened)}` }, `Run ${run.number}, ${run.what}`, live ? [": ", el("strong", {}, done)] : `, ${run.state}`),
    el("p.quiet.counts", {}, listCounts(run.counts)),
  ];
}

function drawTally({ tally, stale }) {
  return ["migrated", "failed", "pending", "skipped"].map((state) =>
    el("div", { class: [state, tally?.[state] ? "" : "zero", stale ? "stale" : ""].join(" "), title: stale && "As last counted" },
      el("dt", {}, state), el("dd", {}, stale && tally?.[state] > 0 && "~", tally ? number(tally[state]) : "…")));
}

function drawButtons({ name, liveRun, pending, next, buttons }) {
  const press = (action) => (action === "rollback" ? askRollback(name, row) : act(name, row, action, action === "stop" ? { run: liveRun } : {}));
  return buttons.map(({ action, enabled }) =>
    el(action === next ? "button.primary" : "button",
      { "data-key": action, "aria-label": `${labels[action]} ${name}`, disabled: !enabled, click: () => press(action) },
      labels[action], pending === action && "…"));
}

function followerNote({ state, by, lag_seconds: lag, slot, reason }) {
  const behind = lag === undefined ? "" : `, lag ${lag < 10 ? lag.toFixed(1) : number(Math.round(lag))} s`;
  if (state === "following") return [reason ? "warn" : "plain", by && `Following by ${by}${behind}${reason ? `: ${reason}` : ""}`];
  const held = slot && state !== "copying" ? `. The source keeps its log for slot \`${slot}\`` : "";
  return ["warn", reason && `The follower is ${state}${behind}: ${reason}${held}`];
}

function notesOf({ run, job, unreachable, uncounted, follower, commands_waiting: waiting, command_refused: refused }) {
  return [
    follower ? followerNote(follower) : [],
    ["plain", job?.running && `Running \`${job.command}\``],
    ["warn", run?.reason && `Run ${run.number}: ${run.reason}`],
    ["warn", waiting > 0 && `${plural(waiting, "rollback command")} ${waiting === 1 ? "waits" : "wait"} for a rollbacker.`],
    ["warn", refused && `The latest rollback command${refused.id ? `, ${refused.id},` : ""} was refused: ${refused.reason}`],
    ["warn", uncounted && `The items could not be counted: ${uncounted}`],
    ["plain", unreachable && `No run, rollback or diff from here: ${unreachable}`],
  ].filter(([, text]) => text);
}

const drawNotes = ({ notes, next }) => [notes.map(([tone, text]) => note(tone, text)), next && el("p.quiet.next", {}, "Next: ", prose(next.text))];

// The parts of a row are redrawn apart, so that progress never replaces a button under the pointer.
export function drawMigrations(migrations, offline) {
  const list = byId("migrations");
  redraw(list, migrations.map((m) => m.name), (names) =>
    names.map((name) =>
      el("li.migration", { "data-name": name },
        el("div.title"), el("div.progress"), el("dl.tally"), el("div.actions"), el("div.notes"), el("div.notes", { role: "status" }))));
  migrations.forEach((m, i) => {
    const [title, bar, tally, buttons, error, notes] = list.children[i].children;
    const { name, state, run, progress, next } = m;
    redraw(title, { name, after: m.after, state }, drawTitle);
    redraw(bar, { name, state, run, progress }, drawProgress);
    redraw(tally, { tally: m.tally, stale: m.stale }, drawTally);
    redraw(buttons, {
      name,
      liveRun: m.followed ? "follower" : progress?.run_id,
      pending: pendingOf(name),
      next: next?.action,
      buttons: m.buttons.map(({ action }) => ({ action, enabled: canPress(m, action, offline) })),
    }, drawButtons);
    redraw(error, errorAt(m, row), drawError);
    redraw(notes, { notes: notesOf(m), next }, drawNotes);
  });
}
