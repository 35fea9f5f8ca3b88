import { post } from "./api.js";

// What each migration's buttons have under way, and the last refusal that they met.
const attempts = new Map();

export const attemptOf = (name) => attempts.get(name) ?? {};

export const busy = (m) => Boolean(m.progress?.live || m.job?.running || attemptOf(m.name).pending);

export async function act(name, action, body) {
  if (attemptOf(name).pending) return;
  attempts.set(name, { pending: action });
  try {
    await post(`migrations/${name}/${action}`, body);
    attempts.delete(name);
  } catch (error) {
    attempts.set(name, { error: error.message });
  }
}
