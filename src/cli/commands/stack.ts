import type { CommandInput } from "../../../domain/commands.ts"
import { fullName } from "../../../domain/core/title.ts"
import { phraseForTally } from "../../../domain/stack/admission.ts"
import { reasonOf } from "../../client/columns.ts"
import type { Client } from "../../client/index.ts"
import { confirmed } from "../confirm.ts"
import { EXIT, Failure } from "../failure.ts"
import { type Format, note, print, printData } from "../output.ts"
import { confirm } from "../release.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import {
  adviceOnPlan,
  awaitStack,
  commandFor,
  failureOf,
  isHeld,
  linesOfChanges,
  type StackView,
  tellOutcome,
} from "../stacks.ts"
import { type Column, table } from "../table.ts"

interface Options extends SessionOptions {
  readonly output: Format
  readonly timeout?: number
  readonly detach?: boolean
  readonly yes?: boolean
  readonly reveal?: boolean
  readonly exitCode?: boolean
  readonly repin?: boolean
  readonly run?: number
  readonly to?: number
  readonly withState?: boolean
  readonly force?: boolean
}

type Verb = Extract<CommandInput["type"], `${string}Stack${string}`>

const stackName = (word: string): string => word.replace(/^stacks?\//, "")

const short = (digest?: string): string | undefined => digest?.slice(0, 12)

const HISTORY_COLUMNS: readonly Column<StackView["history"][number]>[] = [
  ["RUN", ({ number }) => number],
  ["ENDED", ({ endedAt }) => endedAt],
  ["PURPOSE", ({ purpose }) => purpose],
  ["OUTCOME", ({ outcome }) => outcome],
  ["PLANNED", ({ tally }) => tally && phraseForTally(tally)],
  ["APPROVED BY", ({ approvedBy }) => approvedBy],
  ["ROOT", ({ rootDigest }) => short(rootDigest)],
  ["PLAN", ({ planDigest }) => short(planDigest)],
  ["STATE", ({ stateDigest }) => short(stateDigest)],
  ["MESSAGE", ({ message }) => message],
]

/** Sends a command about the stack, and gives the stack once it is at rest. */
async function order(client: Client, type: Verb, word: string, fields: object, options: Options): Promise<StackView> {
  const ref = { namespace: client.namespace, name: stackName(word) }
  const { index } = await client.submit({ type, ...ref, ...fields } as CommandInput)
  const rested = options.detach ? undefined : await awaitStack(client, ref, { from: index, timeoutMs: options.timeout })
  return rested ?? client.get("stacks", ref.name)
}

async function conclude(client: Client, stack: StackView, { output, detach }: Options): Promise<void> {
  if (output !== "table") await printData(stack, output)
  else if (detach) print(`stack ${fullName(stack)} is ${stack.status}`)
  if (!detach) await tellOutcome(client, stack, output)
}

const ordering =
  (type: Verb, fieldsOf: (options: Options) => object) =>
  async (name: string, options: Options): Promise<void> => {
    const client = await clientFor(options)
    await conclude(client, await order(client, type, name, fieldsOf(options), options), options)
  }

export const plan = ordering("PlanStack", ({ repin }) => ({ repin }))
export const approve = ordering("ApproveStack", ({ run }) => ({ run }))
export const rollback = ordering("RollbackStack", ({ to, withState }) => ({ to, withState }))
export const resolve = ordering("ResolveStack", ({ force }) => ({ force }))

export const discard = (name: string, options: Options): Promise<void> =>
  ordering("DiscardStackPlan", ({ run }) => ({ run }))(name, { ...options, detach: true })

export async function destroy(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  let stack = await order(client, "DestroyStack", name, {}, { ...options, detach: options.detach && !options.yes })
  if (isHeld(stack) && (options.yes || process.stdin.isTTY)) {
    note(linesOfChanges(stack.run?.changes).join("\n"))
    const fields = { run: stack.run?.number }
    if (!options.yes && !(await confirmed(`Destroy these resources of stack ${fullName(stack)}?`))) {
      await order(client, "DiscardStackPlan", name, fields, options)
      throw new Failure("Nothing was destroyed.")
    }
    stack = await order(client, "ApproveStack", name, fields, options)
  }
  await conclude(client, stack, options)
}

export async function forget(word: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const { namespace, name } = await client.get("stacks", stackName(word))
  const title = `stack ${fullName({ namespace, name })}`
  await confirm(`delete ${title} with its state, and leave its resources unmanaged`, options)
  await client.submit({ type: "DeleteStack", namespace, name, orphan: true })
  print(`${title} forgotten`)
}

export async function drift(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const stack = await order(client, "CheckStackDrift", name, {}, options)
  const { purpose, outcome, message = "Another run took its place." } = stack.history.at(-1) ?? {}
  if (purpose !== "drift" || outcome !== "Succeeded" || !stack.drift) throw await failureOf(client, stack, message)
  const { changes } = stack.drift
  const title = `stack ${fullName(stack)}`
  if (options.output !== "table") await printData({ drifted: changes.length > 0, ...stack.drift }, options.output)
  else if (changes.length === 0) print(`${title} has not drifted`)
  else print([`${title} has drifted. To undo that, a plan would:`, ...linesOfChanges(changes)].join("\n"))
  if (changes.length > 0 && options.exitCode) throw new Failure("", EXIT.failed)
}

export async function history(name: string, options: Options): Promise<void> {
  const { history: runs, checkpoints } = await (await clientFor(options)).get("stacks", stackName(name))
  if (options.output !== "table") return printData(runs, options.output)
  print(table(HISTORY_COLUMNS, runs))
  if (checkpoints.length > 0) note(`A rollback can return to run ${checkpoints.join(", ")}.`)
}

const section = (title: string, lines: readonly string[] = []): string[] =>
  lines.length > 0 ? ["", `${title}:`, ...lines] : []

const indented = (line: string): string => `  ${line}`

export async function status(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const stack = await client.get("stacks", stackName(name))
  const details = options.reveal ? await client.stackDetails(stack.name) : undefined
  if (options.output !== "table") return printData({ ...stack, details }, options.output)
  const { run, drift, outputKeys } = stack
  const facts = { Status: stack.status, Reason: reasonOf(stack), Node: stack.nodeName, State: stack.stateDigest }
  const outputs = Object.entries(outputKeys).flatMap(([kind, keys]) =>
    keys.map((key) => `${kind}:${stack.name}/${key}`),
  )
  const lines = [
    ...Object.entries(facts).flatMap(([label, value]) => (value ? `${`${label}:`.padEnd(8)}${value}` : [])),
    ...section(`Plan of run ${run?.number}`, linesOfChanges(run?.changes)),
    ...section("Resources", stack.resources?.map(indented)),
    ...section("Outputs", outputs.map(indented)),
    ...section(`Drift at ${drift?.checkedAt}`, linesOfChanges(drift?.changes)),
    ...section("Details", details ? details.split("\n").map(indented) : []),
  ]
  print(lines.join("\n"))
  if (isHeld(stack)) note(adviceOnPlan(stack))
  else if (stack.status === "Uncertain")
    note(`Compare the plan with the resources, then ${commandFor("resolve", stack)}.`)
  else if (stack.hasDetails && !options.reveal) note("--reveal adds what the providers said.")
}
