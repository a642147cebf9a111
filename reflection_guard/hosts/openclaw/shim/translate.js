// OpenClaw's messages, sessions and tools in the terms of the three calls.

/** @param {any} message @returns {string} */
export function textOf(message) {
  const content = message?.content;
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.flatMap((part) => (part?.type === "text" ? [part.text] : [])).join("\n");
}

/** @param {any[] | undefined} messages */
export function lastReply(messages) {
  const reply = messages?.findLast((message) => message?.role === "assistant" && textOf(message));
  return reply && textOf(reply);
}

/** @param {string[]} skip @param {string} session */
export function isSkipped(skip, session) {
  const key = `:${session.toLowerCase()}:`.replace(/^:agent:[^:]*/, "");
  return skip.some((part) => key.includes(`:${part.toLowerCase()}:`));
}

/**
 * Whether a person typed this turn, as opposed to a timer or another agent.
 * @param {{trigger?: string, inputProvenance?: {kind?: string}}} ctx
 */
export function isTyped(ctx) {
  const kind = ctx.inputProvenance?.kind;
  return (ctx.trigger ?? "user") === "user" && (!kind || kind === "external_user");
}

/**
 * The call under OpenClaw's own name, with what the event knows beyond its parameters.
 * @param {{toolName: string, params: Record<string, any>, toolKind?: string, derivedPaths?: readonly string[]}} event
 */
export function callOf({ toolName, params, toolKind, derivedPaths }) {
  return { tool: toolName, args: { ...params, toolKind, derivedPaths } };
}

/**
 * Whether the reply passes the hook that can rewrite it. The web chat and the HTTP endpoints have none.
 * @param {{channel?: string, sessionKey?: string}} ctx
 */
export function isDelivered({ channel, sessionKey = "" }) {
  return Boolean(channel) && channel !== "webchat" && !/:(openai|openresponses)(-user)?:/.test(sessionKey);
}

/** Whether another program, such as Claude Code, runs the turn. @param {{modelProviderId?: string}} ctx */
export function isOnACli({ modelProviderId = "" }) {
  return modelProviderId.endsWith("-cli");
}

/** Nothing is learnt from such a session, and the critic doesn't read it. @param {string} session */
export function isIncognito(session) {
  return /:incognito[:-]/.test(session);
}

/** Whether nobody but the sender reads this chat. @param {{sessionKey?: string}} ctx */
export function isPrivate({ sessionKey = "" }) {
  return !/:(group|channel|room|topic|thread):/.test(sessionKey);
}

/** Nothing for a command that still runs. @param {{error?: string, result?: any}} event */
export function succeeded({ error, result }) {
  const { status, exitCode } = result?.details ?? {};
  if (status === "running" || status === "approval-pending") return undefined;
  return !error && !result?.isError && status !== "failed" && status !== "error" && !exitCode;
}

/** What a tool returned, as far as the critic may need it. @param {{error?: string, result?: any}} event */
export function outputOf({ error, result }) {
  return (textOf(result) || error || "").slice(0, 16_000);
}

const MOST_SPAWNS = 200;

/** This tells whom a sub-agent works for. OpenClaw names its parent too late, so its task has to tell. */
export class Spawns {
  /** @type {{task: string, forOwner: boolean}[]} */
  asked = [];
  /** @type {Map<string, boolean>} */
  sessions = new Map();

  /** @param {unknown} task @param {boolean} forOwner */
  note(task, forOwner) {
    if (typeof task === "string" && task.trim()) this.asked = [...this.asked, { task: task.trim(), forOwner }].slice(-MOST_SPAWNS);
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
      if (this.sessions.size > MOST_SPAWNS) this.sessions.delete(this.sessions.keys().next().value ?? "");
    }
    return this.sessions.get(session) === true;
  }
}
