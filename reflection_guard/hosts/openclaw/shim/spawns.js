// Whom a sub-agent works for. OpenClaw names its parent only after its prompt is built, so its task has to tell.

const MOST = 200;

export class Spawns {
  /** @type {{task: string, forOwner: boolean}[]} */
  asked = [];
  /** @type {Map<string, boolean>} */
  sessions = new Map();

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
