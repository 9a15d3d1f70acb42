import { isUtf8 } from "node:buffer"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { type Config, MAX_SECRET_KEYS } from "../../../domain/config/model.ts"
import { KEY_PATTERN, KEY_RULE } from "../../../domain/config/reference-spec.ts"
import { MapOf } from "../../../domain/core/fields.ts"
import type { SecretsEngineSpec } from "../../../domain/rotation/rotation-spec.ts"
import type { Values } from "./generators.ts"

const MAX_MESSAGE_CHARS = 500

const isAnswer = Schema.is(
  Schema.Struct({
    data: MapOf(KEY_PATTERN, KEY_RULE, Schema.String).check(
      Schema.isMinProperties(1),
      Schema.isMaxProperties(MAX_SECRET_KEYS),
    ),
  }),
)
const isComplaint = Schema.is(Schema.Struct({ error: Schema.String }))

const parsed = (text: string): unknown => Result.getOrUndefined(Result.try(() => JSON.parse(text)))

/** What a function or a plugin is given. The two configs stay apart, so that a secret cannot override its engine's. */
export function requestFor(secret: Config, engine: SecretsEngineSpec, current: Values): string {
  const { namespace, name, generation, dynamic } = secret
  const texts = Object.entries(current).filter(([, value]) => isUtf8(Buffer.from(value)))
  return JSON.stringify({
    secret: { namespace, name, version: generation + 1 },
    role: dynamic?.engine.role ?? "",
    config: dynamic?.engine.config ?? {},
    engineConfig: engine.config ?? {},
    current: Object.fromEntries(texts.map(([key, value]) => [key, String(value)])),
  })
}

/** The one thing that an engine says that goes into the log. */
export function complaintIn(text: string): string | undefined {
  const answer = parsed(text)
  return isComplaint(answer) ? `The engine says: ${answer.error.slice(0, MAX_MESSAGE_CHARS).toWellFormed()}` : undefined
}

/** Throws without quoting the answer, which may be secret however malformed it is. */
export function valuesIn(text: string): Values {
  const [answer, complaint] = [parsed(text), complaintIn(text)]
  if (isAnswer(answer) && !complaint) return answer.data
  throw new Error(
    complaint ?? `The engine's answer is not {"data": {KEY: TEXT, ...}}, with 1 to ${MAX_SECRET_KEYS} keys.`,
  )
}
