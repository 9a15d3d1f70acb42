import * as Effect from "effect/Effect"
import { denial, right } from "../../../domain/access/rights.ts"
import { findConfig } from "../../../domain/config/inputs.ts"
import type { ConfigmapSpec, SecretSpec } from "../../../domain/config/model.ts"
import { fragmentsOf, type Reference, sourceKeyOf } from "../../../domain/config/reference-spec.ts"
import type { Actor } from "../../../domain/core/actor.ts"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import { MAX_OBJECT_BYTES, MAX_REQUEST_BYTES } from "../../../domain/core/limits.ts"
import { describe } from "../../../domain/core/refusal.ts"
import type { State } from "../../../domain/state.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { tooLarge } from "../input.ts"

const MAX_CHAIN = 64

export type Plain = ReadonlyMap<string, Uint8Array>

/** A secret's values in any of the ways to write them. A partial one leaves the secret's other keys as they are. */
export interface Written extends Ref, Pick<SecretSpec, "data" | "dataBase64" | "value" | "valueBase64"> {
  readonly isPartial?: true
}

/** Opens a stored secret on the caller's right, and on record. */
export type Reveal = (secret: Ref) => Effect.Effect<Plain, Problem>

interface Asker {
  readonly state: State
  readonly actor: Actor
  readonly reveal: Reveal
}

/** Text may hold references. What came in base64 is taken as it is. */
function valuesOf({ data = {}, dataBase64 = {}, value, valueBase64 }: Written): Map<string, string | Uint8Array> {
  const values = new Map<string, string | Uint8Array>(Object.entries(data))
  for (const [key, text] of Object.entries(dataBase64)) values.set(key, Buffer.from(text, "base64"))
  if (value !== undefined) values.set("value", value)
  if (valueBase64 !== undefined) values.set("value", Buffer.from(valueBase64, "base64"))
  return values
}

const invalid = (message: string): Effect.Effect<never, Problem> => Effect.fail(problem("Invalid", message))

/** The bytes of each secret's values, with references filled in: from what is written beside it, or else what is stored. */
export const resolveValues = Effect.fnUntraced(function* (
  { state, actor, reveal }: Asker,
  secrets: readonly Written[],
  configmaps: readonly ConfigmapSpec[],
): Effect.fn.Return<ReadonlyMap<Written, Plain>, Problem> {
  const values = new Map(secrets.map((secret) => [secret, valuesOf(secret)]))
  const writtenSecrets = new Map(secrets.map((secret) => [keyOf(secret), secret]))
  const writtenConfigmaps = new Map(configmaps.map((configmap) => [keyOf(configmap), configmap]))
  const revealed = new Map<string, Plain>()
  let total = 0

  const fromConfigmap = Effect.fnUntraced(function* (reference: Reference, key: string) {
    const written = writtenConfigmaps.get(keyOf(reference))
    const denied = !written && denial(state, actor, [right("get", "configmaps", reference.namespace)])
    if (denied) return yield* Effect.fail(problem(denied.reason, denied.message))
    const data = (written ?? findConfig(state, reference))?.data
    if (!data) return yield* Effect.fail(problem("NotFound", `There is no ${describe(reference)}.`))
    return Object.hasOwn(data, key) ? Buffer.from(data[key] ?? "") : undefined
  })

  const fromSecret = Effect.fnUntraced(function* (reference: Reference, key: string, trail: readonly string[]) {
    const { namespace, name } = findConfig(state, reference) ?? reference
    const written = writtenSecrets.get(keyOf({ namespace, name }))
    if (written && (!written.isPartial || values.get(written)?.has(key))) return yield* resolve(written, key, trail)
    const plain = revealed.get(sourceKeyOf(reference)) ?? (yield* reveal({ namespace, name }))
    revealed.set(sourceKeyOf(reference), plain)
    return plain.get(key)
  })

  const resolve = Effect.fnUntraced(function* (
    secret: Written,
    key: string,
    earlier: readonly string[],
  ): Effect.fn.Return<Uint8Array | undefined, Problem> {
    const value = values.get(secret)?.get(key)
    if (typeof value !== "string") return value
    const step = `${keyOf(secret)}/${key}`
    const trail = [...earlier, step]
    if (earlier.includes(step)) return yield* invalid(`The secrets' references form a cycle: ${trail.join(" -> ")}.`)
    if (trail.length > MAX_CHAIN) return yield* Effect.fail(tooLarge("A chain of references", `${MAX_CHAIN} secrets`))
    const pieces: Uint8Array[] = []
    for (const fragment of fragmentsOf(value, secret.namespace)) {
      if (typeof fragment !== "object") pieces.push(Buffer.from(fragment ?? ""))
      else {
        const { kind, key: wanted = "" } = fragment
        const piece = yield* kind === "secret" ? fromSecret(fragment, wanted, trail) : fromConfigmap(fragment, wanted)
        if (!piece) return yield* invalid(`The ${describe(fragment)} has no key "${wanted}", which ${step} refers to.`)
        pieces.push(piece)
        total += piece.length
        if (total > MAX_REQUEST_BYTES) return yield* Effect.fail(tooLarge("What the references add", "16 MiB"))
      }
    }
    const bytes = Buffer.concat(pieces)
    values.get(secret)?.set(key, bytes)
    return bytes
  })

  for (const [secret, own] of values) {
    let bytes = 0
    for (const key of own.keys()) bytes += (yield* resolve(secret, key, []))?.length ?? 0
    if (bytes > MAX_OBJECT_BYTES) return yield* Effect.fail(tooLarge(`The secret "${secret.name}"`, "1 MiB"))
  }
  return values as ReadonlyMap<Written, Plain>
})
