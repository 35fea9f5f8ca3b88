import { post } from "./api.js";
import { el, prose } from "./dom.js";

// A refusal is shown for at least this long, since its reason may be a change that the page has yet to see.
const leastShown = 5000;

// The latest press of each migration's buttons: its place, and the action that is pending, its job or its refusal.
const attempts = new Map();
// The place of the buttons in a migration's own row. A cause's place is its ID.
export const row = "row";

const changed = () => dispatchEvent(new Event("attempt"));

export const pendingOf = (name) => attempts.get(name)?.pending;
export const noteJob = (name, place, job) => attempts.set(name, { place, job: job.id });

export async function act(name, place, action, body = {}) {
  if (pendingOf(name)) return;
  attempts.set(name, { place, pending: action });
  changed();
  try {
    noteJob(name, place, await post(`migrations/${name}/${action}`, body));
  } catch (error) {
    attempts.set(name, { place, refusal: error.message, time: Date.now() });
  }
  changed();
}

// dropOutdated forgets a refusal once its migration has another run or state.
export function dropOutdated({ name, run, state }) {
  const attempt = attempts.get(name);
  if (!attempt?.refusal) return;
  const now = `${run?.number} ${state}`;
  attempt.seen ??= now;
  if (attempt.seen !== now && Date.now() - attempt.time > leastShown) attempts.delete(name);
}

// errorAt gives the error to show at a place. One whose place has gone is shown in the migration's row.
export function errorAt({ name, job, causes }, place) {
  const attempt = attempts.get(name) ?? {};
  const own = attempt.refusal || attempt.job === job?.id;
  const pressed = own && causes.some((cause) => cause.id === attempt.place) ? attempt.place : row;
  if (pressed !== place || attempt.pending) return undefined;
  if (attempt.refusal) return { name, text: attempt.refusal };
  return job?.error && { name, job: job.id, text: `\`${job.command}\` did not finish: ${job.error}` };
}

export function drawError(error) {
  if (!error) return undefined;
  const dismiss = () => {
    if (error.job) return act(error.name, row, "dismiss", { job: error.job });
    attempts.delete(error.name);
    return changed();
  };
  return el("div.note.bad.error", { role: "alert" }, el("p", {}, prose(error.text)), el("button", { "data-key": "dismiss", click: dismiss }, "Dismiss"));
}

export const labels = { run: "Run", resume: "Resume", replay: "Replay", rollback: "Roll back", stop: "Stop" };

export const canPress = (m, action, offline) =>
  !offline && !pendingOf(m.name) && m.buttons.some((button) => button.action === action && button.enabled);
