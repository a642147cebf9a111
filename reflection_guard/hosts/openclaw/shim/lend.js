// Lends the gateway's model to the daemon: wait for a job, run it, bring back the result.
import { setTimeout as sleep } from "node:timers/promises";

/**
 * @param {import("./link.js").Link} link
 * @param {import("openclaw/plugin-sdk/plugin-entry").OpenClawPluginApi} api
 * @param {AbortSignal} signal
 */
export async function lendModel(link, api, signal) {
  // A plain completion gives no text where the model is behind Claude Code's program.
  const isOnACli = JSON.stringify(api.config.agents ?? {}).includes('"claude-cli');
  let pauseMs = 250;
  while (!signal.aborted) {
    const job = await link.post("/v1/host/next", { host: "openclaw" }, { patienceMs: 70_000, signal });
    if (job?.id) void run(job);
    if (job) {
      pauseMs = 250;
    } else {
      await sleep(pauseMs, undefined, { ref: false });
      pauseMs = Math.min(pauseMs * 2, 4000);
    }
  }

  /** @param {{id: string, system: string, prompt: string, purpose: string, seconds: number}} job */
  async function run(job) {
    let result;
    try {
      const request = {
        systemPrompt: job.system,
        messages: /** @type {[{role: "user", content: string}]} */ ([{ role: "user", content: job.prompt }]),
        purpose: `reflection-guard.${job.purpose}`,
        signal: AbortSignal.timeout(job.seconds * 1000),
      };
      const execution = /** @type {const} */ ({ mode: "isolated-agent-runtime", timeoutMs: job.seconds * 1000 });
      const { text, model, usage } = await api.runtime.llm.complete(isOnACli ? { ...request, execution } : request);
      result = { text, model, tokens_in: usage?.inputTokens ?? 0, tokens_out: usage?.outputTokens ?? 0 };
    } catch (error) {
      result = { error: String(error) };
    }
    await link.post("/v1/host/result", { id: job.id, ...result }, { patienceMs: 5000 });
  }
}
