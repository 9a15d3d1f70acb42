import { type Named, titleOf } from "../../../domain/core/title.ts"
import type { Client, Plural, ViewOf } from "../../client/index.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { confirmed } from "../confirm.ts"
import { linksTo } from "../dependencies.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { unlessHidden } from "../outlook.ts"
import { counted, note, print } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { awaitStack, failureOf } from "../stacks.ts"
import { parseNamedTarget } from "../targets.ts"
import { awaitVacancy } from "../vacancy.ts"
import { DEFAULT_WAIT_MS, eventually, timedOut, unlessMissing } from "../waiting.ts"

const MAX_NAMED = 10

export interface DeleteOptions extends SessionOptions {
  readonly force?: boolean
  readonly yes?: boolean
  /** False with `--no-dependencies`. */
  readonly dependencies?: boolean
  readonly gracePeriod?: number
  readonly now?: boolean
  readonly ignoreNotFound?: boolean
  readonly dryRun?: boolean
  readonly detach?: boolean
  readonly timeout?: number
}

export async function remove(kind: string, second: string | undefined, options: DeleteOptions): Promise<void> {
  const { plural, name } = parseNamedTarget(kind, second)
  const { force, dryRun, timeout: timeoutMs = DEFAULT_WAIT_MS } = options
  const graceSeconds = options.now ? 0 : options.gracePeriod
  if (graceSeconds !== undefined && plural !== "services" && plural !== "instances")
    throw misuse("--grace-period and --now go with a service or an instance.")
  const client = await clientFor(options)
  const facts = KIND_FACTS[plural]
  const namespace = facts.namespaced ? client.namespace : undefined
  const title = titleOf({ kind: facts.name, namespace, name })
  const tolerating = <Value>(call: Promise<Value>): Promise<Value | undefined> =>
    options.ignoreNotFound ? unlessMissing(call) : call

  const view = await tolerating(client.get(plural, name))
  if (view && graceSeconds !== undefined && isStopping(view))
    throw new Failure(`The ${title} is stopping already, within the time that it was given.`, EXIT.conflict)
  if (view && options.dependencies !== false)
    await spareDependants(client, { kind: facts.name, namespace, name }, force)
  if (view && !force && !options.yes && !dryRun) await confirm(title + ("outputKeys" in view ? takenAlong(view) : ""))
  const applied = view && (await tolerating(client.delete(plural, name, { force, dryRun, graceSeconds })))
  if (!view || !applied) return note(`There is no ${title}.`)
  if (dryRun) return print(`${title} deleted${takenAlong(view)} (dry run)`)
  if (options.detach) return print(`${title} is being deleted`)

  if (process.stderr.isTTY) note(`Waiting for ${title} to go`)
  const patience = { from: applied.index, namespace, timeoutMs }
  const survivor = plural === "stacks" && (await awaitStack(client, { namespace, name }, patience))
  if (survivor) throw await failureOf(client, survivor, `It was not deleted. ${survivor.statusMessage}`)
  if (plural === "nodes" && !force) await awaitVacancy(client, view, patience)
  if (!(await eventually(client, patience, () => isGone(client, plural, view)))) throw timedOut(`${title} to go`)
  print(`${title} deleted`)
  if ("driverParameters" in view && view.path && view.reclaimPolicy === "retain")
    note(`Its data stays in ${view.path}${view.nodeName ? ` on node ${view.nodeName}` : ""}.`)
}

const isStopping = (view: ViewOf<Plural>): boolean =>
  "deletion" in view || ("status" in view && view.status === "Terminating")

function takenAlong(view: ViewOf<Plural>): string {
  if ("outputKeys" in view) return ", destroying the resources that it has created"
  if ("instanceCounts" in view) return `, with ${counted(view.instanceCounts.live, "instance")}`
  return "usage" in view && view.usage && "services" in view.usage
    ? `, with ${counted(view.usage.services, "service")}`
    : ""
}

/** What runs goes on running without its dependency, but its next rollout would wait for ever. */
async function spareDependants(client: Client, target: Named & { kind: string }, force?: boolean): Promise<void> {
  const links = await linksTo(client, target).catch(unlessHidden)
  const names = new Set(links?.filter(({ optional }) => !optional).map(({ from }) => from))
  if (names.size === 0) return
  const listed = [...names].slice(0, MAX_NAMED).join(", ") + (names.size > MAX_NAMED ? ", ..." : "")
  const need = `The ${titleOf(target)} is needed by ${counted(names.size, "service")}: ${listed}.`
  if (!force) throw new Failure(`${need} To delete it anyway, add --no-dependencies.`, EXIT.conflict)
  note(`Warning: ${need}`)
}

/** An ended instance stays on record, and another resource may take the name. */
async function isGone(client: Client, plural: Plural, { id, name }: ViewOf<Plural>): Promise<boolean> {
  const view = await unlessMissing(client.get(plural, name))
  return view?.id !== id || "endedAt" in view || "completionTime" in view
}

async function confirm(title: string): Promise<void> {
  if (!process.stdin.isTTY) throw misuse(`There is no terminal to ask on. To delete ${title}, add --force or --yes.`)
  if (!(await confirmed(`Delete ${title}?`))) throw new Failure("Nothing was deleted.")
}
