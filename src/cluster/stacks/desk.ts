import { isUtf8 } from "node:buffer"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { findConfig } from "../../../domain/config/inputs.ts"
import { fragmentsOf, type Reference } from "../../../domain/config/reference-spec.ts"
import { keyOf } from "../../../domain/core/envelope.ts"
import { describe } from "../../../domain/core/refusal.ts"
import { ReportStack } from "../../../domain/stack/decide-runs.ts"
import type { Run, Stack } from "../../../domain/stack/model.ts"
import { Report } from "../../../domain/stack/report-spec.ts"
import { refOf } from "../../../domain/stack/runs.ts"
import { referencesIn } from "../../../domain/stack/stack-spec.ts"
import type { State } from "../../../domain/state.ts"
import type { Link } from "../../ports/link.ts"
import type { Replica } from "../../ports/replica.ts"
import { type Briefing, type Filled, type Holding, OpenStack, TellStack } from "../../ports/stacks.ts"
import type { Cancel } from "../../ports/time.ts"
import type { ClusterKeys } from "../vault/keys.ts"
import { type Context, type Ring, secretContext } from "../vault/ring.ts"

const isReport = Schema.is(Report)

export const detailsContext = ({ id }: Stack): Context => ["stack", id, "details"]

interface Held {
  readonly state: State
  readonly stack: Stack
  readonly run: Run
}

function briefingFor({ state, stack, run }: Held, ring: Ring): Briefing {
  const secrets = new Set<string>()
  let fault: string | undefined
  function textOf(reference: Reference): string {
    const { kind, key = "" } = reference
    const config = findConfig(state, reference)
    const stored = config && Object.hasOwn(config.data, key) ? config.data[key] : undefined
    if (kind === "configmap" && stored !== undefined) return stored
    const bytes = config && stored !== undefined ? ring.open(stored, secretContext(config, key)) : undefined
    if (!bytes || bytes.includes(0) || !isUtf8(bytes))
      fault ??= `The key "${key}" of ${describe(reference)} ${bytes ? "is not text" : "cannot be read"}.`
    secrets.add(String(bytes ?? ""))
    return String(bytes ?? "")
  }
  const fill = (text: string): Filled => ({
    value: fragmentsOf(text, stack.namespace)
      .map((fragment) => (typeof fragment === "object" ? textOf(fragment) : fragment))
      .join(""),
    isSecret: referencesIn(text, stack.namespace).some(({ kind }) => kind === "secret"),
  })
  const { stage, purpose, root, lock, plan } = run
  const [variables, env] = [Record.map(root.variables ?? {}, fill), Record.map(root.env ?? {}, fill)]
  const passphrase = ring.digest("stack state", stack.id)
  const { adopted } = stack
  return {
    stage,
    purpose,
    root,
    lock,
    plan,
    state: stack.state,
    adopted,
    passphrase,
    variables,
    env,
    secrets: [...secrets],
    fault,
  }
}

function sealed(report: Report, { state, stack }: Held, ring: Ring): Report {
  if (report.step === "Failed" && report.details)
    return { ...report, details: ring.seal(report.details, detailsContext(stack)) }
  if (report.step !== "Verified") return report
  const stored = new Map(Object.entries(state.secrets.get(keyOf(stack))?.data ?? {}))
  const seal = (value: string, key: string): string => ring.seal(value, secretContext(stack, key), stored.get(key))
  return { ...report, secrets: Record.map(report.secrets, seal) }
}

/** Briefs the holder of a stack's lease, and seals what it reports. Both take quorum, so a fenced node learns of it. */
export function serveStacks(replica: Replica["Service"], keys: ClusterKeys, link: Link["Service"]): Cancel {
  async function heldBy(nodeId: string, { key, lease }: Holding): Promise<Held | undefined> {
    const state = Result.getOrThrowWith(await replica.current(), ({ message }) => new Error(message))
    const stack = state.stacks.get(String(key))
    const run = stack?.run
    return stack && run?.lease?.nodeId === nodeId && run.lease.id === lease ? { state, stack, run } : undefined
  }
  const stops = [
    link.handle(OpenStack, async (holding, from) => {
      const held = await heldBy(from, holding)
      return held ? briefingFor(held, keys.ringOrThrow(held.state)) : null
    }),
    link.handle(TellStack, async ({ report, ...holding }, from) => {
      if (!isReport(report)) throw new Error("The report is malformed")
      const held = await heldBy(from, holding)
      if (!held) return "Fenced"
      const safe = sealed(report, held, keys.ringOrThrow(held.state))
      const command = ReportStack.make({ ...refOf(held.stack), lease: holding.lease, report: safe })
      const answer = await replica.submit({ actor: `node:${from}`, command, cause: held.stack.revision })
      const trouble = Result.isFailure(answer) ? answer.failure : answer.success.refusal
      if (trouble) throw new Error(trouble.message)
      return (await heldBy(from, holding))?.run.stage ?? "Released"
    }),
  ]
  return () => {
    for (const stop of stops) stop()
  }
}
