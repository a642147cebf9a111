// Has one call checked by a short-lived process, while the daemon gives no answer.
import { execFile } from "node:child_process";

/** @typedef {{answer?: any, gone?: string}} Checked `gone` says why no call at all can be checked */

const GONE = "its program has been moved or removed. Run `reflection-guard install openclaw` again";

/** @type {Checked} */
export const ELSEWHERE = { gone: "the daemon at REFLECTION_GUARD_URL does not answer. Start it there" };

/**
 * @param {string[]} command
 * @param {string} route
 * @param {Record<string, unknown>} body
 * @returns {Promise<Checked>}
 */
export function runChecker([program, ...args], route, body) {
  return new Promise((resolve) => {
    const options = { cwd: "/", timeout: 12_000, maxBuffer: 1 << 28 };
    const child = execFile(program, [...args, route], options, (error, printed, complaint) => {
      if (error?.code === "ENOENT" || complaint.includes("No module named")) return resolve({ gone: GONE });
      try {
        resolve(error ? {} : { answer: JSON.parse(printed) });
      } catch {
        resolve({});
      }
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify(body));
  });
}
