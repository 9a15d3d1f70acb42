import { createInterface } from "node:readline"
import type { Client, Plural, ViewOf } from "../../client/index.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { Failure, misuse } from "../failure.ts"
import { note, print, printable } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { parseNamedTarget, titleOf } from "../targets.ts"
import { DEFAULT_WAIT_MS, eventually, timedOut, unlessMissing } from "../waiting.ts"

export interface DeleteOptions extends SessionOptions {
  readonly force?: boolean
  readonly yes?: boolean
  readonly ignoreNotFound?: boolean
  readonly dryRun?: boolean
  readonly detach?: boolean
  readonly timeout?: number
}

export async function remove(kind: string, second: string | undefined, options: DeleteOptions): Promise<void> {
  const { plural, name } = parseNamedTarget(kind, second)
  const { force, dryRun, timeout: timeoutMs = DEFAULT_WAIT_MS } = options
  const client = await clientFor(options)
  const facts = KIND_FACTS[plural]
  const namespace = facts.namespaced ? client.namespace : undefined
  const title = titleOf({ kind: facts.name, namespace, name })
  const tolerating = <Value>(call: Promise<Value>): Promise<Value | undefined> =>
    options.ignoreNotFound ? unlessMissing(call) : call

  const view = await tolerating(client.get(plural, name))
  if (view && !force && !options.yes && !dryRun) await confirm(title)
  const applied = view && (await tolerating(client.delete(plural, name, { force, dryRun })))
  if (!view || !applied) return note(`There is no ${title}.`)
  if (dryRun) return print(`${title} deleted (dry run)`)
  if (options.detach) return print(`${title} is being deleted`)

  if (process.stderr.isTTY) note(`Waiting for ${title} to go`)
  const patience = { from: applied.index, namespace, timeoutMs }
  if (!(await eventually(client, patience, () => isGone(client, plural, view)))) throw timedOut(`${title} to go`)
  print(`${title} deleted`)
}

/** An ended instance stays on record, and another resource may take the name. */
async function isGone(client: Client, plural: Plural, { id, name }: ViewOf<Plural>): Promise<boolean> {
  const view = await unlessMissing(client.get(plural, name))
  return view?.id !== id || "endedAt" in view
}

async function confirm(title: string): Promise<void> {
  if (!process.stdin.isTTY) throw misuse(`There is no terminal to ask on. To delete ${title}, add --force or --yes.`)
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const answer = await new Promise<string>((resolve) => {
    terminal.once("close", () => resolve(""))
    terminal.question(printable(`Delete ${title}? [y/N] `), resolve)
  })
  terminal.close()
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure("Nothing was deleted.")
}
