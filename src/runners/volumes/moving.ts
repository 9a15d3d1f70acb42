import * as Schema from "effect/Schema"
import { keyOf } from "../../../domain/core/envelope.ts"
import { ReportVolumeMove } from "../../../domain/volume/decide-move.ts"
import { type Outcome, refOf, type Volume, type VolumeMove } from "../../../domain/volume/model.ts"
import type { Link, Method } from "../../ports/link.ts"
import type { Cancel } from "../../ports/time.ts"
import { measure, pack } from "./archive.ts"
import type { Chore } from "./chores.ts"
import { digestOf } from "./digest.ts"
import type { Holdings } from "./holdings.ts"
import type { LocalDriver } from "./local.ts"

/** How long the source's view may lag behind the target's. */
const CATCH_UP_MS = 10_000

const Request = Schema.Struct({
  key: Schema.String,
  group: Schema.String,
  stage: Schema.Literals(["allocate", "copy", "verify"]),
})
type Request = typeof Request.Type

/** The source's part of each stage: the volume's size, its archive, and its digest. */
const Supply: Method<Request, number | Uint8Array | string> = { name: "volume-move", callers: "nodes" }

/** Answers only the node that the log names as the target, and only in the stage that the log has come to. */
export function serveMoves(link: Link["Service"], holdings: Holdings, local: LocalDriver): Cancel {
  return link.provide(Supply, async function* (request, from, signal) {
    const { key, group, stage } = Schema.decodeUnknownSync(Request)(request)
    const moveOf = (): VolumeMove | undefined => {
      const move = holdings.volumes.get(key)?.move
      return move?.group === group && move.stage === stage && move.to === from ? move : undefined
    }
    await holdings.news.until(() => moveOf() !== undefined, AbortSignal.timeout(CATCH_UP_MS))
    const move = moveOf()
    if (!move) throw new Error("The source knows of no such move.")
    const { source } = await local.locate({ handle: move.oldHandle })
    if (stage === "copy") yield* pack(source, signal)
    else yield await (stage === "allocate" ? measure(source, signal) : digestOf(source, signal))
  })
}

async function only<Value>(items: AsyncIterable<unknown>): Promise<Value> {
  for await (const item of items) return item as Value
  throw new Error("The source gave no answer.")
}

/** The target's part of the stage that a move is in, if it has one. */
export function moveChoreOf(link: Link["Service"], local: LocalDriver, volume: Volume): Chore | undefined {
  const { move } = volume
  if (move?.to !== link.self || move.isDone) return undefined
  const { stage, group } = move
  if (stage !== "allocate" && stage !== "copy" && stage !== "verify") return undefined
  const copy = { handle: move.newHandle }
  const report = (outcome: Outcome): ReturnType<typeof ReportVolumeMove.make> =>
    ReportVolumeMove.make({ ...refOf(volume), group, stage, outcome })

  /** What is wrong, if trying again would not help. */
  async function step(signal: AbortSignal): Promise<string | undefined> {
    const supplied = link.stream(move?.from ?? "", Supply, { key: keyOf(volume), group, stage } as Request, signal)
    if (stage === "copy") return void (await local.fill(copy, supplied as AsyncIterable<Uint8Array>, signal))
    if (stage === "allocate") {
      const [needed, free] = [await only<number>(supplied), await local.allocate(copy)]
      return needed > free ? `It takes ${needed} bytes, and the target has ${free} free.` : undefined
    }
    const [theirs, ours] = await Promise.all([only<string>(supplied), digestOf(local.draftOf(copy), signal)])
    if (theirs !== ours)
      return "The copy differs from the original. To keep its files' owners, the target must run as root."
    return void (await local.commit(copy))
  }

  return {
    title: `${stage} volume ${keyOf(volume)} for its move`,
    revision: 0,
    async perform(signal) {
      const message = local.has(copy) ? undefined : await step(signal)
      return report(message === undefined ? { path: local.pathOf(copy) } : { message })
    },
    failure: (message) => report({ message }),
  }
}
