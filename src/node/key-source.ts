import { readFile } from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { decoder, explain } from "../../domain/core/decode.ts"
import { KeyMaterial } from "../cluster/vault/cluster-key.ts"
import type { NodeError } from "../ports/node-error.ts"
import { attempt, fail } from "./failure.ts"
import type { ClusterKeySource } from "./options.ts"

const KEY_VARIABLE = "RUNE_MASTER_KEY"

export interface GivenKey {
  readonly material: KeyMaterial
  /** The file or the variable, for messages. */
  readonly origin: string
}

export const keySourceOf = (file?: string, passphraseFile?: string): ClusterKeySource | undefined =>
  file !== undefined ? { file } : passphraseFile !== undefined ? { passphraseFile } : undefined

/** A variable is unset once it has been read, so that no child process inherits it. */
function takeVariable(name: string): Effect.Effect<string, NodeError> {
  const value = process.env[name]
  delete process.env[name]
  return value === undefined
    ? fail(`${name} is not set, and the cluster key is to come from it.`)
    : Effect.succeed(value)
}

/** Nothing if the operator gives no key. */
export const readKeySource = Effect.fnUntraced(function* (
  given: ClusterKeySource | undefined,
): Effect.fn.Return<GivenKey | undefined, NodeError> {
  const source = given ?? (KEY_VARIABLE in process.env ? { env: KEY_VARIABLE } : undefined)
  if (!source) return undefined
  const [origin = ""]: string[] = Object.values(source)
  const text = yield* "env" in source || "passphraseEnv" in source
    ? takeVariable(origin)
    : attempt("read the cluster key", () => readFile(origin, "utf8"))
  const isKey = "file" in source || "env" in source
  const material = decoder(KeyMaterial)(isKey ? { key: text.trim() } : { passphrase: text.replace(/\r?\n$/, "") })
  if (Result.isSuccess(material)) return { material: material.success, origin }
  return yield* fail(`Cannot use ${origin}: the ${material.failure.map(explain).join("; ")}.`)
})
