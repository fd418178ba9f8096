// Reports opencode's failures and successes to Lazarus, and carries out its directives.
// opencode takes every export of this file for a plugin, so the rest is in ./lazarus.
import type { Plugin } from "@opencode-ai/plugin"
import { Directives } from "./lazarus/directives.ts"
import { Link } from "./lazarus/link.ts"
import { Reporter } from "./lazarus/reporter.ts"

export const Lazarus: Plugin = async ({ client, directory }, options = {}) => {
  const setting = (option: string, variable: string) =>
    String(options[option] ?? process.env[variable] ?? "").trim()
  const warn = (message: string) => {
    client.app.log({ body: { service: "lazarus", level: "warn", message } }).catch(() => {})
  }
  const target = setting("target", "LAZARUS_TARGET") || "opencode"
  const url = setting("url", "LAZARUS_URL") || "http://127.0.0.1:7734"
  const link = new Link(url, setting("token", "LAZARUS_INGEST_TOKEN"), warn)
  const reporter = new Reporter(link, target)
  const directives = new Directives(client, directory)
  void link.serve(target, (directive) => directives.carryOut(directive))

  // opencode waits for each hook, so none of them waits for Lazarus or throws.
  const safely = (work: () => void) => {
    try {
      work()
    } catch (error) {
      warn(`the plugin failed: ${error}`)
    }
  }
  return {
    event: async ({ event }) => safely(() => reporter.see(event)),
    "chat.message": async (_, { message }) =>
      safely(() => {
        directives.steer(message)
        reporter.begin(message)
      }),
    dispose: () => link.close(),
  }
}
