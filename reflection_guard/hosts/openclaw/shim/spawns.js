// Tells which turns an assistant started, and for whom. OpenClaw says that too late or never, so their text has to tell.

const MOST = 200;
const RELAYED_FOR_MS = 600_000;

/** @param {string} text */
const unquoted = (text) => text.replace(/["'\\]/g, "").trim();

export class Spawns {
  /** @type {{task: string, forOwner: boolean}[]} */
  asked = [];
  /** @type {Map<string, boolean>} */
  sessions = new Map();
  /** @type {{command: string, time: number}[]} */
  relayed = [];

  /** A message that an assistant sends with `openclaw agent` arrives as the owner's. @param {unknown} command */
  noteCommand(command) {
    if (typeof command !== "string" || !/\bopenclaw\b.*\sagent\s/s.test(command)) return;
    this.relayed = [...this.relayed, { command: unquoted(command), time: Date.now() }].slice(-MOST);
  }

  /** @param {string} message */
  isRelayed(message) {
    const words = unquoted(message.replace(/^\[\w{3} \d{4}-[^\]]*\] /, ""));
    const recent = this.relayed.filter(({ time }) => Date.now() - time < RELAYED_FOR_MS);
    return words.includes(" ") && recent.some(({ command }) => command.includes(words));
  }

  /** @param {unknown} task @param {boolean} forOwner */
  note(task, forOwner) {
    if (typeof task === "string" && task.trim()) this.asked = [...this.asked, { task: task.trim(), forOwner }].slice(-MOST);
  }

  /**
   * One whose task a stranger may have given is not.
   * @param {string} session
   * @param {string} prompt
   */
  isTheOwners(session, prompt) {
    if (!this.sessions.has(session)) {
      const asked = this.asked.filter(({ task }) => prompt.includes(task));
      this.sessions.set(session, asked.length > 0 && asked.every(({ forOwner }) => forOwner));
      if (this.sessions.size > MOST) this.sessions.delete(this.sessions.keys().next().value ?? "");
    }
    return this.sessions.get(session) === true;
  }
}
