import { number } from "./dom.js";

// listCounts gives the counts that are not zero, or else the first.
export function listCounts(counts) {
  const some = counts.filter(({ n }) => n > 0);
  return (some.length > 0 ? some : counts.slice(0, 1)).map(({ name, n }) => `${number(n)} ${name}`).join(" · ");
}
