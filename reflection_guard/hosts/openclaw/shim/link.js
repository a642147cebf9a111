// The line to the daemon: a deadline on every call, the checker and the queue file while it is down, and a restart.
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import path from "node:path";
import { Redactor } from "./redactor.js";

const DEADLINE_MS = 180;
const BYTES_PER_MS = 10_000; // a large file write takes longer to hand over
const REST_MS = 2000; // after a timeout, so that a frozen daemon costs a turn one wait, not one for each hook
const MS_BETWEEN_STARTS = 3000;
const ELSEWHERE_MS = 3000; // no checker stands in for a daemon on another machine, so a slow one is waited for
const OUR_NAMES = /reflection[-_](guard|plugin)|\/reflection /;

/** @typedef {{answer?: any, gone?: string}} Checked `gone` says why no call at all can be checked */

const GONE = "its program has been moved or removed. Run `reflection-guard install openclaw` again";

/** @type {Checked} */
const ELSEWHERE = { gone: "the daemon at REFLECTION_GUARD_URL does not answer. Start it there" };

/**
 * Has one call checked by a short-lived process, while the daemon gives no answer.
 * @param {string[]} command
 * @param {string} route
 * @param {Record<string, unknown>} body
 * @returns {Promise<Checked>}
 */
function runChecker([program, ...args], route, body) {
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

/** @param {string} name */
const beside = (name) => JSON.parse(fs.readFileSync(new URL(name, import.meta.url), "utf8"));

export class Link {
  /**
   * @type {{socket: string, queue: string, snapshot: string, start: string[], check: string[], skip: string[],
   *   undecided: string, defaultWorkspace: string}}
   */
  settings = beside("link.json");
  redactor = new Redactor(beside("secrets.json"));
  url = process.env.REFLECTION_GUARD_URL;
  queue = this.url ? path.join(import.meta.dirname, "unsent.jsonl") : this.settings.queue;
  restUntil = 0;
  startedAt = -Infinity;
  resending = false;
  gone = ""; // why calls pass unchecked, while they do
  /** @type {Set<string>} */
  told = new Set();

  /**
   * The daemon's answer, or else the checker's, or null. It never throws.
   * @param {string} route
   * @param {Record<string, unknown>} body
   * @param {string} hook
   */
  async ask(route, body, hook) {
    return (await this.post(route, body, { hook })) ?? this.check(route, body);
  }

  /** @param {string} route @param {Record<string, unknown>} body */
  async check(route, body) {
    const { answer, gone } = this.url ? ELSEWHERE : await runChecker(this.settings.check, route, body);
    this.gone = gone ?? "";
    if (answer || route !== "/v1/tool") return answer ?? null;
    if (!gone) return this.hasGates() || OUR_NAMES.test(JSON.stringify(body)) ? this.undecided(body) : null;
    await this.spool({ kind: "unchecked", id: randomUUID(), tool: body.tool, reason: gone });
    return null;
  }

  /** @param {Record<string, unknown>} body */
  undecided(body) {
    const answer = JSON.parse(this.settings.undecided);
    return body.attended === false ? { ...answer, action: "block" } : answer;
  }

  hasGates() {
    try {
      const { gates } = JSON.parse(fs.readFileSync(this.settings.snapshot, "utf8"));
      return gates.some((/** @type {{mode: string}} */ gate) => gate.mode === "enforce");
    } catch (error) {
      return /** @type {NodeJS.ErrnoException} */ (error).code !== "ENOENT";
    }
  }

  /** The line that gates are off, once in each session. No daemon can give it. @param {string} session */
  notice(session) {
    if (!this.gone || this.told.has(session)) return "";
    this.told.add(session);
    return `reflection-guard: your gates are off, since ${this.gone}.`;
  }

  /**
   * The daemon's answer, or null. It never throws.
   * @param {string} route
   * @param {Record<string, unknown>} body
   * @param {{hook?: string, patienceMs?: number, signal?: AbortSignal}} options
   * @returns {Promise<any>}
   */
  async post(route, body, { hook, patienceMs, signal } = {}) {
    if (!patienceMs && performance.now() < this.restUntil) return null;
    try {
      const { status, answer } = await this.request(route, JSON.stringify(body), hook, patienceMs, signal);
      if (status === 200) {
        this.gone = "";
        this.told.clear();
        if (this.url) void this.resend();
        return answer;
      }
      if (this.url && route === "/v1/tool" && status !== 401) return this.undecided(body);
    } catch (error) {
      const code = /** @type {NodeJS.ErrnoException} */ (error).code;
      if (patienceMs) return null;
      if (code === "ENOENT" || code === "ECONNREFUSED") this.start();
      if (code === "ETIMEDOUT") this.rest();
    }
    return null;
  }

  /**
   * @param {string} route
   * @param {string} data
   * @param {string} [hook]
   * @param {number} [patienceMs]
   * @param {AbortSignal} [signal]
   * @returns {Promise<{status: number | undefined, answer: any}>}
   */
  request(route, data, hook, patienceMs, signal) {
    return new Promise((resolve, reject) => {
      const { socket } = this.settings;
      if (!this.url && fs.statSync(path.dirname(socket)).uid !== process.getuid?.()) {
        throw new Error("the socket's folder belongs to another user");
      }
      /** @type {Record<string, string>} */
      const headers = { "Content-Type": "application/json" };
      if (hook) headers["X-Hook"] = `openclaw ${hook}`;
      if (!this.url) Object.assign(headers, { "X-Pid": String(process.pid), "X-Gateway": "1" });
      if (this.url) headers.Authorization = `Bearer ${process.env.REFLECTION_GUARD_TOKEN}`;
      const options = { method: "POST", headers, signal, agent: false };
      const wait = patienceMs ?? (this.url ? ELSEWHERE_MS : DEADLINE_MS) + data.length / BYTES_PER_MS;
      const until = (Date.now() + wait * 0.8) / 1000; // after that, the daemon leaves the call to the checker
      const request = this.url
        ? (this.url.startsWith("https:") ? https : http).request(new URL(route, this.url), options)
        : http.request({ ...options, socketPath: socket, path: `${route}?until=${until}` });
      // If the gateway itself was busy past the deadline, an answer that has arrived is read first.
      const giveUp = () =>
        setImmediate(() => request.destroy(Object.assign(new Error("timed out"), { code: "ETIMEDOUT" })));
      let timer = setTimeout(giveUp, wait);
      request.on("error", reject);
      request.on("close", () => clearTimeout(timer));
      request.on("response", (response) => {
        const more = Number(response.headers["x-wait-ms"]); // for the critic, or a large call
        if (more) {
          clearTimeout(timer);
          timer = setTimeout(giveUp, more + DEADLINE_MS);
        }
        /** @type {Buffer[]} */
        const parts = [];
        response.on("data", (part) => parts.push(part));
        response.on("error", reject);
        response.on("end", () => {
          try {
            resolve({ status: response.statusCode, answer: JSON.parse(Buffer.concat(parts).toString()) });
          } catch (error) {
            reject(error);
          }
        });
      });
      request.end(data);
    });
  }

  /** Hooks skip the daemon until it shows that it is back, or the rest is over. */
  rest() {
    this.restUntil = performance.now() + REST_MS;
    void this.post("/v1/context", {}, { patienceMs: REST_MS }).then((answer) => {
      if (answer) this.restUntil = 0;
    });
  }

  start() {
    if (this.url || performance.now() - this.startedAt < MS_BETWEEN_STARTS) return;
    this.startedAt = performance.now();
    // Later, because starting a process from a large one takes a while and the hook is waiting.
    setImmediate(() => {
      try {
        const [program, ...args] = this.settings.start;
        spawn(program, args, { cwd: "/", detached: true, stdio: "ignore" }).on("error", () => {}).unref();
      } catch {}
    });
  }

  /**
   * Append to the queue file, and again if the daemon took the file away meanwhile. It says whether that worked.
   * @param {Record<string, unknown>} record
   */
  async spool(record) {
    const [user, assistant] = [record.user, record.assistant].map((text) => this.redact(text));
    // The first newline keeps a torn line from taking this one with it.
    const line = `\n${JSON.stringify({ time: new Date().toISOString(), ...record, user, assistant })}\n`;
    for (let tries = 0; tries < 5; tries++) {
      try {
        fs.mkdirSync(path.dirname(this.queue), { recursive: true, mode: 0o700 });
        const file = fs.openSync(this.queue, "a", 0o600);
        try {
          fs.writeFileSync(file, line);
          fs.fsyncSync(file);
          if (fs.fstatSync(file).ino === fs.statSync(this.queue).ino) return true;
        } finally {
          fs.closeSync(file);
        }
      } catch {}
    }
    return false;
  }

  /** @param {unknown} text */
  redact(text) {
    if (typeof text !== "string") return undefined;
    const ends = text.length < 24_000 ? text : `${text.slice(0, 12_000)}\n…\n${text.slice(-12_000)}`;
    return this.redactor.redact(ends);
  }

  /** A daemon on another machine can't read our queue file, so we send it. Ids make a repeat harmless. */
  async resend() {
    const sending = `${this.queue}.sending`;
    if (this.resending || !(fs.existsSync(this.queue) || fs.existsSync(sending))) return;
    this.resending = true;
    try {
      if (!fs.existsSync(sending)) fs.renameSync(this.queue, sending);
      for (const line of fs.readFileSync(sending, "utf8").split("\n").filter(Boolean)) {
        const { status } = await this.request(line.includes('"kind":') ? "/v1/spool" : "/v1/turn", line, undefined, 5000);
        if (status === 401 || status === 503) return; // nothing is wrong with the line, so the file waits for the next try
      }
      fs.unlinkSync(sending);
    } catch {
    } finally {
      this.resending = false;
    }
  }
}
