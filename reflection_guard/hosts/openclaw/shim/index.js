// reflection-guard's shim for OpenClaw. It translates hooks into calls; all judgement is the daemon's.
import { randomUUID } from "node:crypto";
import { lendModel } from "./lend.js";
import { Link } from "./link.js";
import { callOf, isDelivered, isIncognito, isOnACli, isPrivate, isSkipped, isTyped, lastReply, outputOf, Spawns, succeeded, textOf } from "./translate.js";

/** @typedef {import("openclaw/plugin-sdk/plugin-entry").OpenClawPluginApi} Api */
/**
 * @typedef {object} Turn
 * @property {string} [run]
 * @property {string} id
 * @property {string} user
 * @property {string} [assistant]
 * @property {string} [project]
 * @property {string} said
 * @property {number} revisions
 * @property {boolean} owner
 * @property {boolean} posted
 * @property {boolean} [known] the daemon knows whose turn it is
 * @property {boolean} [group] others read it
 * @property {boolean} [forOwner] it works for the owner, whether or not they typed it
 * @property {string} [notice] a line for the owner, still to be delivered; empty once the turn has had one
 * @property {string} [breaches] what the critic found in the turn before
 * @property {boolean} [scheduled] nobody is there to answer a question
 * @property {boolean} [onACli] no hook fires before its reply is final
 * @property {boolean} [shown] the plain prompt hook has given it the block
 * @property {string} [reply] of a scheduled run on a CLI, which has still to be checked as it is announced
 * @property {boolean} [ended]
 * @property {string} [channel]
 * @property {string[]} [steers] the owner's messages that arrived during this run
 * @property {string[]} [heard] those of the run before: one that it couldn't take in gets a run of its own
 * @property {{from: string, to: string}} [checked] the reply as the daemon last saw it, and its rewrite
 */

const host = "openclaw";
const MAX_SESSIONS = 1000;
const WAITS = { timeoutMs: 35_000 }; // for the hooks that may wait for the critic, as the descriptor's `hook_seconds` says
const NOT_SAVED = "reflection-guard: this message could not be saved, so nothing is learnt from it. Free some disk space.";
// OpenClaw says who the owner is only after the prompt is built. These tools are the owner's alone.
const OWNER_TOOLS = ["gateway", "cron", "automations", "nodes"];

// `register` runs several times, and different hooks fire in different copies of this module.
/** @type {{link: Link, turns: Map<string, Turn>, owners: Set<string>, blocks: Map<string, string>, spawns: Spawns}} */
const shared = (/** @type {any} */ (globalThis)[Symbol.for("reflection-guard")] ??= {
  link: new Link(),
  turns: new Map(),
  owners: new Set(),
  blocks: new Map(),
  spawns: new Spawns(),
});
const { link, turns, owners, blocks, spawns } = shared;

/** @param {{sessionKey?: string, sessionId?: string}} ctx */
const sessionOf = (ctx) => ctx.sessionKey ?? ctx.sessionId ?? "unknown";

/** @param {{channel?: string, senderId?: string}} ctx */
const senderOf = (ctx) => (ctx.senderId && ctx.channel !== "webchat" ? `${ctx.channel}:${ctx.senderId}` : "");

/** @param {{sessionKey?: string, sessionId?: string, runId?: string, workspaceDir?: string}} ctx */
function turnOf(ctx) {
  const session = sessionOf(ctx);
  let turn = turns.get(session);
  if (!turn || (ctx.runId && turn.run !== ctx.runId)) {
    const { project, steers } = turn ?? {};
    turn = { run: ctx.runId, id: randomUUID(), user: "", project, said: "", revisions: 0, owner: false, posted: false };
    turn.heard = steers;
    turns.delete(session);
    turns.set(session, turn);
    if (turns.size > MAX_SESSIONS) turns.delete(turns.keys().next().value ?? "");
  }
  if (ctx.workspaceDir && ctx.workspaceDir !== link.settings.defaultWorkspace) turn.project = ctx.workspaceDir;
  return turn;
}

/**
 * The tool hook fails closed, and no hook may break a turn.
 * @template E, C, R
 * @param {(event: E, ctx: C) => Promise<R>} hook
 * @returns {(event: E, ctx: C) => Promise<R | undefined>}
 */
const failingOpen = (hook) => (event, ctx) => hook(event, ctx).catch(() => undefined);

/**
 * @param {Turn} turn
 * @param {Parameters<typeof isTyped>[0] & {sessionKey?: string, channel?: string}} ctx
 * @param {string} hook
 */
async function postTurn(turn, ctx, hook) {
  if (turn.posted) return;
  turn.posted = true;
  turn.channel = ctx.channel;
  const session = sessionOf(ctx);
  const isNew = !turn.heard?.includes(turn.user);
  const typed = turn.owner && isNew && isTyped(ctx) && !isIncognito(session) && !isSkipped(link.settings.skip, ctx.channel ?? "");
  const owner = typed || (turn.forOwner ?? false);
  const { id, project, assistant } = turn;
  // What others say teaches nothing, but the critic of a gate may need it as a fact.
  const words = isIncognito(session) ? { user: "" } : { user: turn.user, assistant };
  const whose = { owner, automated: !typed, group: !isPrivate(ctx) };
  const body = { id, session, host, project, notices: false, context: false, ...whose, ...words };
  const answer = await link.ask("/v1/turn", body, hook);
  turn.known = Boolean(answer) || owner;
  const isLost = !answer && typed && !isSkipped(link.settings.skip, session) && !(await link.spool(body));
  if (isPrivate(ctx)) turn.notice ||= isLost ? NOT_SAVED : (answer?.notice ?? turn.notice);
}

/**
 * Some harnesses say who wrote only when the run ends. Until then it must not pass for its predecessor.
 * @param {string} session
 * @param {string} hook
 */
async function sayWhoseTurn(session, hook) {
  const turn = turns.get(session);
  if (!turn || turn.known || turn.forOwner === undefined) return;
  const whose = { owner: turn.forOwner, automated: true, group: turn.group };
  const body = { session, host, project: turn.project, user: "", notices: false, context: false, ...whose };
  turn.known = Boolean(await link.ask("/v1/turn", body, hook)) || turn.forOwner;
}

/**
 * A message that steers a run starts none, so no hook of a turn fires for it. It is only written down.
 * @param {Turn} turn
 * @param {any} message
 * @param {string} sessionKey
 */
async function postSteer(turn, message, sessionKey) {
  const user = textOf(message);
  if (!turn.posted || turn.ended || message.__openclaw?.senderIsOwner !== true || !user) return;
  if (turn.user.includes(user) || turn.steers?.includes(user)) return; // a message may be written twice
  turn.steers = [...(turn.steers ?? []), user];
  const assistant = turn.said.trim() || undefined;
  const steer = { ...turn, id: randomUUID(), user, assistant, owner: true, posted: false, heard: [] };
  const ctx = { sessionKey, channel: turn.channel, inputProvenance: message.provenance };
  await postTurn(steer, ctx, "before_message_write");
}

/**
 * Gives the block, the critic's findings and a notice to a turn that is known to work for the owner.
 * @param {{prompt: string, currentUserMessage?: string, messages: any[]}} event
 * @param {Parameters<typeof turnOf>[0] & Parameters<typeof isTyped>[0] & Parameters<typeof senderOf>[0]} ctx
 * @param {boolean} hasOwnersTools
 */
async function contextFor(event, ctx, hasOwnersTools) {
  const turn = turnOf(ctx);
  turn.user ||= event.currentUserMessage ?? event.prompt;
  turn.assistant ??= lastReply(event.messages);
  const session = sessionOf(ctx);
  const isSpawned = /:(subagent|acp):/.test(session);
  const isOwner = hasOwnersTools || owners.has(senderOf(ctx));
  // Only the owner has the tool that makes a scheduled job.
  const isScheduled = ctx.trigger === "cron" || ctx.trigger === "heartbeat";
  const typed = isOwner && isTyped(ctx) && !isSpawned;
  turn.forOwner = isSpawned ? spawns.isTheOwners(session, event.prompt) : typed || isScheduled;
  turn.scheduled = isScheduled;
  turn.group = !isPrivate(ctx);
  if (!turn.forOwner) return;
  const notices = typed && turn.notice === undefined && isPrivate(ctx) && !isSkipped(link.settings.skip, session);
  const body = { host, session, project: turn.project, user: turn.user.slice(0, 2000), notices };
  const answer = await link.ask("/v1/context", body, "before_prompt_build");
  if (answer) blocks.set(turn.project ?? "", answer.context);
  if (notices) turn.notice = link.notice(session) || (answer?.notice ?? "");
  turn.breaches ||= answer?.breaches;
  const passOn = turn.notice && !isDelivered(ctx) && `[End your reply with this line for the user: ${turn.notice}]`;
  const context = [blocks.get(turn.project ?? ""), turn.breaches, passOn].filter(Boolean).join("\n\n");
  return context ? { prependContext: context } : undefined;
}

/**
 * A reply that goes to a chat channel is checked on its way there. Of any other, the critic reads the work.
 * @param {Turn} turn
 * @param {any[]} messages
 * @param {{sessionKey?: string, channel?: string}} ctx
 */
async function endOnACli(turn, messages, ctx) {
  const session = sessionOf(ctx);
  if (turn.scheduled) turn.reply = lastReply(messages)?.trim();
  if (isDelivered(ctx) && !turn.scheduled) return;
  const body = { session, host, text: "", attempt: 2, project: turn.project, notices: false, final: !isIncognito(session) };
  await link.ask("/v1/reply", body, "agent_end");
}

/** @param {Api} api */
function watchTurns(api) {
  // A CLI runtime often skips the hook that knows the turn's tools, so there the plain one is tried first.
  api.on(
    "before_prompt_build",
    failingOpen(async (event, ctx) => {
      if (!isOnACli(ctx)) return;
      const context = await contextFor(event, ctx, false);
      Object.assign(turnOf(ctx), { onACli: true, shown: Boolean(context) });
      return context;
    }),
  );
  api.on(
    "before_prompt_build",
    failingOpen(async (event, ctx) => {
      if (isOnACli(ctx) && turnOf(ctx).shown) return;
      return contextFor(event, ctx, OWNER_TOOLS.some((tool) => ctx.toolAuthority?.allows(tool)));
    }),
    { requiresToolAuthority: true },
  );
  api.on(
    "before_agent_run",
    failingOpen(async (event, ctx) => {
      const turn = turnOf(ctx);
      turn.user ||= event.prompt;
      turn.assistant ??= lastReply(event.messages);
      turn.owner = event.senderIsOwner === true;
      if (isTyped(ctx) && !/:(subagent|acp):/.test(sessionOf(ctx))) turn.forOwner = turn.owner;
      if (senderOf(ctx) && isTyped(ctx)) owners[turn.owner ? "add" : "delete"](senderOf(ctx));
      await postTurn(turn, ctx, "before_agent_run");
      return { outcome: /** @type {const} */ ("pass") };
    }),
  );
  api.on("before_message_write", (event, ctx) => {
    try {
      const session = event.sessionKey ?? ctx.sessionKey ?? "";
      const turn = turns.get(session);
      const message = /** @type {any} */ (event.message);
      if (turn && message.role === "assistant") turn.said = `${turn.said}\n${textOf(message)}`.slice(-16_000);
      if (turn && message.role === "user") postSteer(turn, message, session).catch(() => {});
    } catch {}
  });
  // Some harnesses have no before_agent_run; the stored message still says who wrote it.
  api.on(
    "agent_end",
    failingOpen(async (event, ctx) => {
      const turn = turnOf(ctx);
      const last = /** @type {any[]} */ (event.messages).findLast((message) => message?.role === "user");
      turn.ended = true;
      if (turn.onACli) await endOnACli(turn, event.messages, ctx);
      if (turn.posted || !last) return;
      Object.assign(turn, { user: turn.user || textOf(last), owner: last.__openclaw?.senderIsOwner === true });
      await postTurn(turn, ctx, "agent_end");
    }),
  );
  api.on(
    "session_end",
    failingOpen(async (event, ctx) => {
      if (event.reason === "compaction") return; // the conversation goes on
      const session = event.sessionKey ?? sessionOf(ctx);
      // With patience given, a daemon that is down is not started just to be told this.
      await link.post("/v1/end", { session }, { hook: "session_end", patienceMs: 500 });
    }),
  );
}

/** @param {Api} api */
function gateTools(api) {
  api.on(
    "before_tool_call",
    failingOpen(async (event, ctx) => {
      const session = sessionOf(ctx);
      await sayWhoseTurn(session, "before_tool_call");
      const { said, project, forOwner, scheduled } = turns.get(session) ?? {};
      if (event.toolName === "sessions_spawn") spawns.note(event.params.task, forOwner === true);
      const body = { session, host, said, project, attended: !scheduled, ...callOf(event) };
      const answer = await link.ask("/v1/tool", body, "before_tool_call");
      if (answer?.action === "block") return { block: true, blockReason: answer.reason };
      if (answer?.action !== "ask") return;
      /** @param {string} decision */
      const onResolution = (decision) => {
        if (decision.startsWith("allow")) void link.spool({ kind: "override", gate: answer.gate, session });
      };
      const title = `reflection-guard: ${answer.gate}`.slice(0, 80);
      // OpenClaw would offer "allow always" too, and then forget it.
      const allowedDecisions = /** @type {("allow-once" | "deny")[]} */ (["allow-once", "deny"]);
      return { requireApproval: { title, description: answer.reason.slice(0, 512), allowedDecisions, onResolution } };
    }),
    WAITS,
  );
  api.on(
    "after_tool_call",
    failingOpen(async (event, ctx) => {
      const ok = succeeded(event);
      const body = { session: sessionOf(ctx), host, ok, output: outputOf(event), ...callOf(event) };
      if (ok !== undefined) await link.ask("/v1/result", body, "after_tool_call");
    }),
  );
}

/** @param {Api} api */
function gateReplies(api) {
  api.on(
    "before_agent_finalize",
    failingOpen(async (event, ctx) => {
      const session = sessionOf(ctx);
      const turn = turnOf(ctx);
      await sayWhoseTurn(session, "before_agent_finalize");
      const isSilent = ["NO_REPLY", "HEARTBEAT_OK", ""].includes(event.lastAssistantMessage?.trim() ?? "");
      const text = isSilent ? "" : (event.lastAssistantMessage ?? ""); // a silent turn may still have done things
      const notices = isDelivered(ctx) && turn.owner && !isSilent;
      const attempt = isSilent ? 2 : turn.revisions;
      const body = { session, host, text, attempt, project: turn.project, notices, final: !isIncognito(session) };
      const answer = await link.ask("/v1/reply", body, "before_agent_finalize");
      if (!answer || isSilent) return;
      turn.checked = { from: text, to: answer.text };
      if (answer.notice) turn.notice = [turn.notice, answer.notice].filter(Boolean).join("\n");
      // The web chat and the HTTP endpoints have no delivery to rewrite, so there the assistant is asked to.
      const cannotRewrite = !isDelivered(ctx) && turn.revisions < 2;
      if (answer.action !== "revise" && !(answer.action === "rewrite" && cannotRewrite)) return;
      turn.revisions += 1;
      const again = answer.gate === "critic" ? "" : " Give your reply again with that put right.";
      const instruction = answer.reason + again;
      const retry = { instruction, idempotencyKey: `reflection-guard:${turn.id}`, maxAttempts: 2 };
      return { action: /** @type {const} */ ("revise"), reason: answer.reason, retry };
    }),
    WAITS,
  );
  api.on(
    "reply_payload_sending",
    failingOpen(async (event, ctx) => {
      const session = event.sessionKey ?? ctx.sessionKey ?? "";
      const text = event.payload.text;
      const turn = turns.get(session);
      if (!text || !turn || event.kind === "tool" || (event.runId && event.runId !== turn.run)) return;
      // It is too late to revise, which the spent attempts tell the daemon.
      const final = event.kind === "final" && !isIncognito(session);
      const body = { session, host, text, attempt: 2, project: turn.project, notices: false, final };
      const known = turn.checked?.from === text ? { text: turn.checked.to } : null;
      const answer = known ?? (await link.ask("/v1/reply", body, "reply_payload_sending"));
      const notice = event.kind === "final" && turn.owner ? turn.notice : "";
      if (notice) turn.notice = "";
      const sent = [answer?.text ?? text, notice].filter(Boolean).join("\n\n");
      return sent === text ? undefined : { payload: { ...event.payload, text: sent } };
    }),
  );
  // A scheduled run's announcement passes only this hook, which doesn't name the run. So its text has to tell.
  api.on(
    "message_sending",
    failingOpen(async ({ content }) => {
      for (const [session, turn] of [...turns].reverse()) {
        const reply = turn.scheduled && (turn.reply ?? turn.checked?.from.trim());
        if (!reply || reply !== content.trim()) continue;
        const body = { session, host, text: reply, attempt: 2, project: turn.project, notices: false, final: false };
        const text = turn.checked?.to ?? (await link.ask("/v1/reply", body, "message_sending"))?.text;
        return text && text.trim() !== reply ? { content: text } : undefined;
      }
    }),
  );
}

export default {
  id: "reflection-guard",
  /** @param {Api} api */
  register(api) {
    if (process.env.REFLECTION_GUARD_BUILDING) return;
    watchTurns(api);
    gateTools(api);
    gateReplies(api);
    api.registerCommand({
      name: "reflection",
      description: "See and decide what reflection-guard has learnt",
      acceptsArgs: true,
      requireAuth: true,
      requiredScopes: ["operator.admin"], // on a chat channel, OpenClaw reads this as "the owner only"
      async handler(ctx) {
        await link.post("/v1/context", {}); // starts the daemon if it is down
        const session = sessionOf(ctx);
        const body = { text: ctx.args ?? "", who: ctx.senderId ?? "owner", session, host, project: turns.get(session)?.project };
        const answer = await link.post("/v1/command", body, { patienceMs: 25_000 });
        return { text: answer?.text ?? "reflection-guard's daemon is starting. Try again in a moment." };
      },
    });
    let lending = new AbortController();
    api.registerService({
      id: "reflection-guard",
      start() {
        lending = new AbortController();
        void link.post("/v1/context", {}); // starts the daemon
        void lendModel(link, api, lending.signal);
      },
      stop: () => lending.abort(),
    });
  },
};
