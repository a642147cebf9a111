// Has one call checked by a short-lived process, while the daemon gives no answer.
import { execFile } from "node:child_process";

/** @typedef {{answer?: any, why?: string, lasts?: boolean}} Checked `lasts`: no later call can be checked either */

const REFUSED = 3; // its exit code for a call that it can't read
const GONE = "its program has been moved or removed. Run `reflection-guard install openclaw` again";

/** @type {Checked} */
export const ELSEWHERE = { why: "the daemon at REFLECTION_GUARD_URL does not answer. Start it there", lasts: true };

/**
 * @param {string[]} command
 * @param {string} route
 * @param {Record<string, unknown>} body
 * @returns {Promise<Checked>}
 */
export function runChecker([program, ...args], route, body) {
  return new Promise((resolve) => {
    const options = { cwd: "/", timeout: 12_000, maxBuffer: 1 << 28 };
    const child = execFile(program, [...args, route], options, (error, printed) => {
      if (error?.code === REFUSED) return resolve({ why: printed });
      if (error?.killed) return resolve({ why: "checking it took more than 12 seconds" });
      try {
        resolve({ answer: JSON.parse(printed) });
      } catch {
        resolve({ why: GONE, lasts: true });
      }
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify(body));
  });
}
