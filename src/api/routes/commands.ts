import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { piecesOf } from "../../../domain/cast/cast.ts"
import { type Command, commandDecoder, writtenBy } from "../../../domain/commands.ts"
import type { Actor } from "../../../domain/core/actor.ts"
import { decoder } from "../../../domain/core/decode.ts"
import { Natural, rule, Text, Whole } from "../../../domain/core/fields.ts"
import { MAX_OBJECT_BYTES } from "../../../domain/core/limits.ts"
import type { Once } from "../../../domain/receipt/model.ts"
import type { Specs } from "../../../domain/release/model.ts"
import { type CommandAnswer, MAX_COMMANDS_PER_CALL, PATHS } from "../../contract/api.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { LARGE_BYTES } from "../../engine/leadership.ts"
import type { Weighed } from "../../ports/replica.ts"
import { Caller, currentState } from "../access.ts"
import { answerOf, type KeyedOnce, onceByKey, seal } from "../admit.ts"
import { decodeWith, invalidField, isObject, parseJson, tooLarge } from "../input.ts"
import type { Backend, Route } from "../route.ts"
import { isSensitive } from "../sealing/seal.ts"

const Delivery = Schema.Struct({
  id: Schema.optional(Text),
  session: Schema.optional(
    Schema.Struct({
      id: Schema.String.check(
        Schema.isPattern(/^[\w-]{1,64}$/, { message: "must be 1 to 64 letters, digits or hyphens" }),
      ),
      sequence: Whole(1, Number.MAX_SAFE_INTEGER),
      acknowledged: Natural,
    }).check(
      rule(
        ({ sequence, acknowledged }: Record<"sequence" | "acknowledged", number>) => acknowledged < sequence,
        "must acknowledge only earlier numbers",
      ),
    ),
  ),
  dryRun: Schema.optional(Schema.Boolean),
})

/** What the commands of one call have in common. */
interface Batch {
  readonly actor: Actor
  readonly caller: Caller
  /** Each command's even share of a request too small to hold an oversized object. */
  readonly share: number | undefined
  readonly once: KeyedOnce | undefined
}

const ULID = /^[0-7][0-9A-HJKMNP-TV-Z]{25}$/

function objectsIn(command: Command): readonly unknown[] {
  const specsIn = (specs: object): object[] => piecesOf(specs as Specs).map(({ spec }) => spec)
  if (command.type === "CastRelease") return [{ ...command, resources: undefined }, ...specsIn(command.resources)]
  return command.type === "Cast" ? specsIn(command) : [command]
}

const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value))

export function commandRoutes(backend: Backend): Route[] {
  const decodeDelivery = decoder(Delivery)
  const decodeCommand = commandDecoder("user")

  function onceFor(
    { id, session }: typeof Delivery.Type,
    command: Command,
    call: Batch,
    position: number,
  ): Result.Result<Once | undefined, Problem> {
    if (id !== undefined)
      return session
        ? Result.fail(invalidField("id", "cannot be used with a session"))
        : onceByKey(backend, "id", id, JSON.stringify(command))
    if (session)
      return Result.succeed({ session: session.id, sequence: session.sequence, acknowledged: session.acknowledged })
    return Result.succeed(call.once && { ...call.once, key: `${call.once.key}\n${position}` })
  }

  const admit = (input: unknown, call: Batch, position: number): Result.Result<Weighed, Problem> =>
    Result.gen(function* () {
      if (!isObject(input)) return yield* Result.fail(problem("Invalid", "A command must be an object."))
      const { id, session, dryRun, ...fields } = input
      const delivery = yield* decodeWith(decodeDelivery, { id, session, dryRun })
      const command = yield* decodeWith(decodeCommand, fields)
      if (call.share === undefined && objectsIn(command).some((object) => sizeOf(object) > MAX_OBJECT_BYTES))
        return yield* Result.fail(tooLarge("An object", "1 MiB"))
      return {
        actor: call.actor,
        tokenId: call.caller.tokenId,
        isBarredFromAdmin: call.caller.isBarredFromAdmin,
        command,
        id: delivery.id && ULID.test(delivery.id) ? delivery.id : undefined,
        once: yield* onceFor(delivery, command, call, position),
        dryRun: delivery.dryRun,
        bytes: call.share ?? sizeOf(command),
      }
    })

  const userSchemas = writtenBy("user").map(({ schema }) => schema)
  return [
    {
      method: "POST",
      path: PATHS.commands,
      honours: ["Idempotency-Key"],
      summary: "Submit commands. Each is decided, and answered, on its own.",
      body: Schema.Array(
        Schema.Union(userSchemas.map(({ fields }) => Schema.Struct({ ...fields, ...Delivery.fields }))),
      ),
      handle: Effect.fnUntraced(function* ({ actor, body, headers }) {
        const bytes = body?.length ?? 0
        if (bytes >= LARGE_BYTES) yield* Effect.promise(() => backend.engine.braceFor(bytes))
        const inputs = yield* parseJson(body)
        if (!Array.isArray(inputs))
          return yield* Effect.fail(problem("Invalid", "The body must be an array of commands."))
        if (inputs.length > MAX_COMMANDS_PER_CALL)
          return yield* Effect.fail(tooLarge("The call", `${MAX_COMMANDS_PER_CALL} commands`))
        const key = headers["idempotency-key"]
        const call: Batch = {
          actor,
          caller: yield* Caller,
          share: bytes <= MAX_OBJECT_BYTES ? Math.ceil(bytes / inputs.length) : undefined,
          once:
            key === undefined
              ? undefined
              : yield* Effect.fromResult(onceByKey(backend, "Idempotency-Key", String(key), body ?? "")),
        }
        const current = yield* Effect.cached(currentState(backend))
        const pending: (CommandAnswer | Promise<CommandAnswer>)[] = []
        // One after another, so that a command that waits to be sealed keeps its place.
        for (const [position, input] of inputs.entries()) {
          let admitted = admit(input, call, position)
          if (Result.isSuccess(admitted) && isSensitive(admitted.success.command))
            admitted = yield* Effect.result(seal(backend, admitted.success, current))
          pending.push(
            Result.isFailure(admitted) ? admitted.failure : backend.engine.submit(admitted.success).then(answerOf),
          )
        }
        const answers = yield* Effect.promise(() => Promise.all(pending))
        const index = Math.max(0, ...answers.map((each) => each.index ?? 0))
        return { json: answers, index: index || undefined }
      }),
    },
  ]
}
