// The connection to Lazarus. Nothing here throws, and nothing keeps the process alive.
import { setTimeout as sleep } from "node:timers/promises"

export type Directive = { id: string; name: string; arguments: Record<string, string | undefined> }
export type Answer = { success: boolean; message?: string; error?: string; escalate?: boolean }
type Queue = { items: { path: string; body: unknown }[]; sending?: Promise<void> }

const MAX_QUEUED = 200
const REQUEST_MS = 5_000
const POLL_SECONDS = 25
const FAREWELL_MS = 300

const pause = (ms: number) => sleep(ms, undefined, { ref: false })
const backOff = (failures: number) => pause(Math.min(250 * 2 ** failures, 5_000))

// These outlive a reload of opencode, which starts the plugin anew.
const queues = new Map<string, Queue>()

export class Link {
  private readonly closed = new AbortController()
  private readonly queue
  private warnedAt = -Infinity

  constructor(
    private readonly url: string,
    private readonly token: string,
    private readonly log: (message: string) => void,
  ) {
    this.queue = queues.get(url) ?? { items: [] }
    queues.set(url, this.queue)
  }

  /** Sends in order, in the background. When the queue is full, signals go first, oldest first. */
  send(path: string, body: unknown): void {
    const { items } = this.queue
    if (items.push({ path, body }) > MAX_QUEUED) {
      items.splice(Math.max(items.findIndex((item) => item.path === "/signals"), 0), 1)
    }
    this.queue.sending ??= this.drain()
  }

  /** Long-polls until `close`. Directives run side by side, so that no agent waits for another. */
  async serve(target: string, carryOut: (directive: Directive) => Promise<Answer>): Promise<void> {
    const path = `/directives?target=${encodeURIComponent(target)}&wait=${POLL_SECONDS}`
    for (let failures = 0; !this.closed.signal.aborted; ) {
      try {
        const late = AbortSignal.timeout(POLL_SECONDS * 1000 + REQUEST_MS)
        const response = await this.request(path, AbortSignal.any([late, this.closed.signal]))
        if (!response.ok) throw new Error(`${response.status} ${await response.text()}`)
        const { items } = (await response.json()) as { items: Directive[] }
        for (const directive of items) {
          void carryOut(directive).then((answer) =>
            this.send(`/directives/${encodeURIComponent(directive.id)}`, answer),
          )
        }
        failures = 0
        if (!items.length) await pause(250)
      } catch (error) {
        if (!this.closed.signal.aborted) this.warn(`gives no directives: ${error}`)
        await backOff(failures++)
      }
    }
  }

  /** `opencode run` exits after this, so its last report gets a moment to leave. */
  async close(): Promise<void> {
    this.closed.abort()
    await Promise.race([this.queue.sending, sleep(FAREWELL_MS)])
  }

  private async drain(): Promise<void> {
    const { items } = this.queue
    for (let failures = 0, item; (item = items[0]); ) {
      try {
        const response = await this.request(item.path, AbortSignal.timeout(REQUEST_MS), item.body)
        const said = `${response.status} ${await response.text()}`
        if (response.status >= 500 || response.status === 429) throw new Error(said)
        if (!response.ok) this.warn(`refused a report: ${said}`)
        if (items[0] === item) items.shift()
        failures = 0
      } catch (error) {
        this.warn(`is not reachable, so reports wait: ${error}`)
        await backOff(failures++)
      }
    }
    this.queue.sending = undefined
  }

  private async request(path: string, signal: AbortSignal, body?: unknown): Promise<Response> {
    return fetch(this.url.replace(/\/$/, "") + path, {
      method: body ? "POST" : "GET",
      headers: {
        "Content-Type": "application/json",
        ...(this.token && { Authorization: `Bearer ${this.token}` }),
      },
      body: body ? JSON.stringify(body) : undefined,
      signal,
    })
  }

  private warn(problem: string): void {
    if (Date.now() - this.warnedAt < 60_000) return
    this.log(`Lazarus at ${this.url} ${problem}`.slice(0, 400))
    this.warnedAt = Date.now()
  }
}
