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
 * @param {{toolName: string, params: Record<string, any>, toolKind?: string, derivedPaths?: readonly string[]}} event
 * @returns {{tool: string, args: Record<string, unknown>}}
 */
export function commonForm({ toolName, params, toolKind, derivedPaths }) {
  const path = params.path ?? params.file_path;
  switch (toolName) {
    case "exec":
    case "bash":
      if (toolKind === "code_mode_exec" || typeof params.command !== "string") break; // JavaScript, not shell
      return { tool: "shell", args: { command: params.command, cwd: params.workdir } };
    case "write":
      return { tool: "write", args: { path, text: params.content ?? "" } };
    case "edit": {
      const edits = Array.isArray(params.edits) ? params.edits : [params];
      return { tool: "write", args: { path, text: edits.map((e) => e.newText ?? e.new_string ?? "").join("\n") } };
    }
    case "apply_patch":
      return { tool: "write", args: { paths: derivedPaths, text: params.input ?? params.patch ?? "" } };
    case "read":
      return { tool: "read", args: { path } };
    case "sessions_spawn":
      return { tool: "spawn", args: { ...params, task: params.task ?? "" } };
    case "message":
      if (typeof (params.message ?? params.text) !== "string") return { tool: "message_action", args: params };
      return { tool: "message", args: { text: params.message ?? params.text, to: params.target ?? params.to ?? "" } };
  }
  return { tool: toolName, args: params };
}
