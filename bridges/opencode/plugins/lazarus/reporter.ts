// Turns opencode's events into one report for each task: its failure, or its success.
import type { Event, UserMessage } from "@opencode-ai/sdk"
import type { Link } from "./link.ts"

export type Failure = { name: string; data?: { message?: unknown; statusCode?: unknown } }
type Context = Record<string, string>
type Task = { context: Context; failure?: Failure; finished?: boolean; stuck?: boolean }

// One refusal is no outage, but opencode itself gives up only after more than a minute.
export const REPORTED_RETRY = 2
const MAX_MESSAGE = 4_000

export class Reporter {
  private readonly tasks = new Map<string, Task>()

  constructor(
    private readonly link: Link,
    private readonly component: string,
  ) {}

  begin({ id, sessionID, agent, model }: UserMessage): void {
    const context = {
      agentName: agent,
      sessionId: sessionID,
      taskId: id,
      model: `${model.providerID}/${model.modelID}`,
    }
    this.tasks.set(sessionID, { context })
  }

  see({ type, properties }: Event): void {
    if (type === "message.updated") {
      const { info } = properties
      const task = this.tasks.get(info.sessionID)
      if (!task || info.role !== "assistant" || info.summary) return
      task.finished = !info.error && !!info.finish && !["tool-calls", "error"].includes(info.finish)
      // opencode got past it, as it may by compacting a session that overflowed.
      if (info.finish && !info.error) task.failure = undefined
    } else if (type === "session.error" && properties.error) {
      const task = this.tasks.get(properties.sessionID ?? "")
      if (!properties.sessionID) this.report({}, properties.error)
      else if (task && (!task.failure || isAbort(properties.error))) task.failure = properties.error
    } else if (type === "session.status" && properties.status.type === "retry") {
      const task = this.tasks.get(properties.sessionID)
      if (!task || task.stuck || properties.status.attempt < REPORTED_RETRY) return
      task.stuck = true
      this.report(task.context, { name: "APIError", data: { message: properties.status.message } })
    } else if (type === "session.idle") {
      this.end(properties.sessionID)
    } else if (type === "session.deleted") {
      this.tasks.delete(properties.info.id)
    }
  }

  private end(session: string): void {
    const task = this.tasks.get(session)
    // With neither outcome yet, this is the late second `idle` of the task before.
    if (!task || !(task.failure || task.finished)) return
    this.tasks.delete(session)
    if (task.failure) return this.report(task.context, task.failure)
    this.link.send("/signals", {
      type: "AGENT_SUCCESS",
      component: this.component,
      context: task.context,
      timestamp: new Date().toISOString(),
    })
  }

  private report(context: Context, failure: Failure): void {
    if (isAbort(failure)) return
    const { name, data } = failure
    // A provider's "Too many requests" does not say by itself that a model is at fault.
    const { model } = context
    const what = name === "APIError" && model ? `The model call to ${model} failed` : name
    this.link.send("/ingest", {
      id: crypto.randomUUID(),
      source: "PLUGIN",
      component: this.component,
      // Lazarus recognises the others by their message.
      type: typeOf(failure),
      message: `${what}: ${data?.message ?? "no details"}`.slice(0, MAX_MESSAGE),
      // Each session needs a retry of its own, so two that fail alike are two incidents.
      fingerprint: context.sessionId && `${context.sessionId} ${name}`,
      context: { ...context, statusCode: data?.statusCode },
      timestamp: new Date().toISOString(),
    })
  }
}

export const isAbort = (failure?: Failure) => failure?.name === "MessageAbortedError"

function typeOf({ name, data }: Failure): string | undefined {
  if (name === "ContextOverflowError") return "model_context_length"
  return data?.statusCode === 429 ? "model_rate_limit" : undefined
}
