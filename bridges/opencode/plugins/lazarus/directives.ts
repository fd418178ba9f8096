// The remedies that Lazarus may ask for. Each is safe to be asked twice.
import { setTimeout as sleep } from "node:timers/promises"
import type { PluginInput } from "@opencode-ai/plugin"
import type { AssistantMessage, Part, UserMessage } from "@opencode-ai/sdk"
import type { Answer, Directive } from "./link.ts"
import { type Failure, isAbort, REPORTED_RETRY } from "./reporter.ts"

type Arguments = Directive["arguments"]
type Reply = AssistantMessage & { parts: Part[] }

const RETRY_NOTE =
  "The last attempt at this task stopped on an error. " +
  "Carry on with it, and do not repeat steps that are already done."
const PATIENCE_MS = 120_000
const STRICT = { throwOnError: true } as const

// By project and agent. These outlive a reload of opencode, but not its process.
const fallbacks = new Map<string, { failed: Set<string>; model: string }>()

export class Directives {
  constructor(
    private readonly client: PluginInput["client"],
    private readonly directory: string,
  ) {}

  /** A new message for a model that failed goes to the fallback, with no need for a reload. */
  steer(message: UserMessage): void {
    const model = this.modelFor(message)
    if (model !== nameOf(message.model)) message.model = partsOf(model)
  }

  async carryOut({ name, arguments: given }: Directive): Promise<Answer> {
    try {
      return { success: true, message: await this.run(name, given ?? {}) }
    } catch (error) {
      if (error instanceof Problem) {
        return { success: false, error: error.message.slice(0, 1_000), escalate: error.final }
      }
      // Only the name: opencode's own errors may quote its configuration.
      return { success: false, error: `opencode raised ${(error as Error)?.name}` }
    }
  }

  private async run(name: string, given: Arguments): Promise<string> {
    switch (name) {
      case "MODEL_FALLBACK":
        return this.fallBack(given)
      case "MODEL_RESTORE":
        fallbacks.delete(this.key(given.agentName))
        return `${given.agentName} is back on its own model`
      case "COMPACT_SESSION":
        return this.compact(given)
      case "TASK_RETRY":
        return this.retry(given)
      case "AGENT_RELOAD":
        return this.reload()
      default:
        throw new Problem(`the opencode plugin cannot do ${name}`)
    }
  }

  private async fallBack({ agentName, from, to }: Arguments): Promise<string> {
    if (!from || !to) throw new Problem("there is no next model; declare `models` on the target")
    const { data: agents } = await this.client.app.agents(STRICT)
    if (!agents.some(({ name }) => name === agentName)) throw new Problem(`no agent ${agentName}`)
    if ((await this.windowOf(to)) === undefined) throw new Problem(`opencode offers no model ${to}`)
    const earlier = fallbacks.get(this.key(agentName))?.failed ?? []
    fallbacks.set(this.key(agentName), { failed: new Set([...earlier, from]), model: to })
    return `${agentName} now uses ${to} instead of ${from}`
  }

  private async compact(given: Arguments): Promise<string> {
    const { id, prompt, replies, status, done } = await this.task(given)
    const overflowed = replies.some(isTooLong)
    if (status || done || !overflowed || isSummary(replies.at(-1))) return "no compaction is needed"
    const model = this.modelFor(prompt)
    const [before, after] = [await this.windowOf(nameOf(prompt.model)), await this.windowOf(model)]
    if (before && after && before < after) return `${model} has a larger context window`
    await this.client.session.summarize({ path: { id }, body: partsOf(model), ...STRICT })
    // opencode answers `true` even when the model refused.
    const last = (await this.task(given)).replies.at(-1)
    if (isSummary(last)) return `compacted session ${id} with ${model}`
    throw new Problem(`${model} could not compact it: ${problemOf(last)}`, isTooLong(last))
  }

  private async retry(given: Arguments, again = true): Promise<string> {
    const task = await this.task(given)
    const { id, prompt, status, replies } = task
    if (task.done) return "the task has finished"
    if (isAbort(replies.at(-1)?.error)) return "the task was cancelled"
    const unanswered = !hasOutput(replies.at(-1)) && (prompt.id === given.taskId || !task.answered)
    if (status === "busy" && !unanswered) return "the task is running again"
    if (task.parentIsRunning) throw new Problem("it is a subtask of a session that is running")
    if (status) await this.client.session.abort({ path: { id }, ...STRICT })

    const { agent, system, tools } = prompt
    const model = this.modelFor(prompt)
    const parts = [{ type: "text" as const, text: RETRY_NOTE, synthetic: true }, ...task.inputs]
    const body = { agent, system, tools, model: partsOf(model), parts }
    await this.client.session.promptAsync({ path: { id }, body, ...STRICT })
    for (const start = Date.now(); Date.now() - start < PATIENCE_MS; ) {
      await sleep(Math.min(50 + (Date.now() - start) / 5, 1_000))
      const now = await this.task(given)
      const last = now.replies.at(-1)
      if (now.prompt.id === prompt.id) continue
      if (now.done || (now.status === "busy" && now.answered)) return `${model} took the task`
      // opencode spent that prompt on a compaction that had failed earlier.
      if (!now.status && isSummary(last) && again) return this.retry(given, false)
      if (now.refusal || (!now.status && last?.error)) {
        // On a fallback, the next model is a better hope than this one again.
        const final = isTooLong(last) || fallbacks.has(this.key(agent))
        throw new Problem(`it failed on ${model}: ${now.refusal ?? problemOf(last)}`, final)
      }
    }
    throw new Problem(`${model} has not answered`)
  }

  private async reload(): Promise<string> {
    const { data: statuses } = await this.client.session.status(STRICT)
    if (Object.values(statuses).some(({ type }) => type !== "idle")) {
      throw new Problem("sessions are running, and a reload would abort them")
    }
    await this.client.instance.dispose(STRICT)
    // Nothing is loaded again, this plugin included, until something is asked.
    const { data: agents } = await this.client.app.agents(STRICT)
    return `opencode has loaded ${agents.length} agents`
  }

  /** The latest task of the session that a directive names. */
  private async task({ sessionId: id = "", agentName }: Arguments) {
    if (!/^ses_\w{1,64}$/.test(id)) throw new Problem("the report names no opencode session")
    const { data: session } = await this.client.session.get({ path: { id } })
    if (session?.directory !== this.directory) throw new Problem(`no session ${id} in this project`)
    const { data: statuses } = await this.client.session.status(STRICT)
    const { data: messages } = await this.client.session.messages({ path: { id }, ...STRICT })
    const at = messages.findLastIndex((m) => m.info.role === "user" && inputsOf(m.parts).length)
    const prompt = messages[at]?.info
    if (prompt?.role !== "user") throw new Problem(`session ${id} has been given no task`)
    if (agentName && prompt.agent !== agentName) throw new Problem(`${id} is ${prompt.agent}'s`)
    const replies: Reply[] = messages
      .slice(at)
      .flatMap(({ info, parts }) => (info.role === "assistant" ? [{ ...info, parts }] : []))
    const steps = replies.filter(({ summary }) => !summary)
    const [last, own] = [steps.at(-1), statuses[id]]
    const running = (key = "") => (statuses[key]?.type === "idle" ? undefined : statuses[key]?.type)
    return {
      id,
      prompt,
      replies,
      inputs: inputsOf(messages[at]!.parts),
      status: running(id),
      refusal: own?.type === "retry" && own.attempt >= REPORTED_RETRY ? own.message : undefined,
      parentIsRunning: !!running(session.parentID),
      answered: steps.some(hasOutput),
      done: !!last?.finish && !last.error && !["tool-calls", "error"].includes(last.finish),
    }
  }

  private async windowOf(name: string): Promise<number | undefined> {
    const { providerID, modelID } = partsOf(name)
    const { data } = await this.client.config.providers(STRICT)
    return data.providers.find(({ id }) => id === providerID)?.models[modelID]?.limit.context
  }

  private modelFor({ agent, model }: UserMessage): string {
    const fallback = fallbacks.get(this.key(agent))
    return fallback?.failed.has(nameOf(model)) ? fallback.model : nameOf(model)
  }

  private key(agent = ""): string {
    return `${this.directory}\n${agent}`
  }
}

class Problem extends Error {
  /** With `final`, asking for the same again cannot help. */
  constructor(
    message: string,
    readonly final = false,
  ) {
    super(message)
  }
}

const nameOf = ({ providerID, modelID }: UserMessage["model"]) => `${providerID}/${modelID}`
const isTooLong = (reply?: Reply) => (reply?.error as Failure)?.name === "ContextOverflowError"
const isSummary = (reply?: Reply) => !!reply?.summary && !!reply.finish && !reply.error
const problemOf = (reply?: Reply) => reply?.error?.data.message ?? reply?.error?.name ?? "no answer"
const hasOutput = (reply?: Reply) =>
  !!reply?.parts.some(({ type }) => ["text", "reasoning", "tool"].includes(type))

function partsOf(name: string): UserMessage["model"] {
  const [providerID = "", ...rest] = name.split("/")
  return { providerID, modelID: rest.join("/") }
}

/** What the user gave, without what opencode added to it. */
function inputsOf(parts: Part[]) {
  return parts.flatMap(({ id, sessionID, messageID, ...part }) => {
    const given = part.type === "file" || part.type === "agent" || part.type === "subtask"
    return given || (part.type === "text" && !part.synthetic) ? [part] : []
  })
}
