import { fullName, type Named } from "../../domain/core/title.ts"
import type { PlannedChange } from "../../domain/stack/report-spec.ts"
import { reasonOf } from "../client/columns.ts"
import type { Client, ViewOf } from "../client/index.ts"
import { Failure } from "./failure.ts"
import { unlessHidden } from "./outlook.ts"
import { type Format, note, print } from "./output.ts"
import { lostSight } from "./rollout.ts"
import { chances, DEFAULT_WAIT_MS, type Patience, timedOut, unlessMissing } from "./waiting.ts"

export type StackView = ViewOf<"stacks">

const SIGNS = { create: "+", update: "~", replace: "-/+", delete: "-", forget: ".", keep: "=" } as const

export const linesOfChanges = (changes: readonly PlannedChange[] = []): string[] =>
  changes.map(
    ({ action, address, adopted }) => `${SIGNS[action].padStart(4)} ${action} ${address}${adopted ? " (adopted)" : ""}`,
  )

export const commandFor = (verb: string, { namespace, name }: Named): string =>
  `\`rune stack ${verb} ${name}${namespace === "default" ? "" : ` -n ${namespace}`}\``

export const isHeld = ({ status }: StackView): boolean => status === "AwaitingApproval"

const isAtRest = (stack: StackView): boolean =>
  isHeld(stack) || stack.status === "Uncertain" || (!stack.run && stack.status !== "Pending")

export const adviceOnPlan = (stack: StackView): string =>
  `Nothing is applied until ${commandFor("approve", stack)}. ${commandFor("discard", stack)} drops the plan.`

/** The stack once it needs a person or has nothing left to do, or nothing if it has gone. */
export async function awaitStack(
  client: Client,
  { namespace, name }: Named,
  { timeoutMs = DEFAULT_WAIT_MS, ...patience }: Patience,
): Promise<StackView | undefined> {
  let told = ""
  for await (const _ of chances(client, { ...patience, timeoutMs, namespace, kinds: ["stacks"] })) {
    const stack = await unlessMissing(client.get("stacks", name, { namespace })).catch(lostSight)
    if (!stack || isAtRest(stack)) return stack
    const news = [stack.run?.stage ?? stack.status, reasonOf(stack)]
      .filter(Boolean)
      .join(": ")
      .replace(/^Admitted/, "Applying")
    if (news !== told) note(`stack ${fullName(stack)}: ${news}`)
    told = news
  }
  throw timedOut(`stack ${fullName({ namespace, name })}`, [told])
}

/** With what providers said, for a caller who may see that. */
export async function failureOf(client: Client, stack: StackView, why: string): Promise<Failure> {
  const details = stack.hasDetails ? await client.stackDetails(stack.name, stack).catch(unlessHidden) : undefined
  return new Failure([`stack ${fullName(stack)}: ${why}`, ...(details ? [details] : [])].join("\n"))
}

/** Says how a stack has come to rest, and throws unless that is well or with a held plan. */
export async function tellOutcome(client: Client, stack: StackView, output: Format = "table"): Promise<void> {
  const { status, run } = stack
  const title = `stack ${fullName(stack)}`
  if (status === "Uncertain")
    throw new Failure(`${title} is uncertain. ${stack.statusMessage} Settle it with ${commandFor("resolve", stack)}.`)
  if (status === "Failed" || status === "Refused") throw await failureOf(client, stack, reasonOf(stack))
  if (output === "table")
    print(
      isHeld(stack)
        ? [`${title} waits for approval of run ${run?.number}`, ...linesOfChanges(run?.changes)].join("\n")
        : `${title} is ${status.toLowerCase()}`,
    )
  if (isHeld(stack)) note(adviceOnPlan(stack))
}

/** Follows the stacks of a cast, and says whether any holds a plan. */
export async function awaitStacks(
  client: Client,
  refs: readonly Named[],
  patience: Patience,
  output: Format,
): Promise<boolean> {
  let anyIsHeld = false
  for (const ref of refs) {
    const stack = await awaitStack(client, ref, patience)
    if (stack) await tellOutcome(client, stack, output)
    anyIsHeld ||= stack !== undefined && isHeld(stack)
  }
  return anyIsHeld
}
