import * as Effect from "effect/Effect"
import { type State, withDeferredIndexes } from "../../domain/state.ts"
import { messageOf } from "../contract/thrown.ts"
import { Pace } from "../engine/pace.ts"
import { Fault, hashOf, replay } from "../engine/replay.ts"
import { NodeError } from "../ports/node-error.ts"
import { Time } from "../ports/time.ts"
import { type OpenRecording, openRecording } from "./recordings.ts"
import { runOnHost } from "./runtime.ts"

export interface Replayed {
  /** The earliest state that there is. */
  readonly origin: number
  readonly state: State
  readonly stateHash: string
}

export interface Checked {
  readonly first: number
  readonly index: number
  /** A selection of entries gives no state. */
  readonly stateHash?: string
}

const withRecording = <Value>(
  path: string,
  use: (recording: OpenRecording, pace: Pace) => Promise<Value>,
): Promise<Value> =>
  runOnHost(
    Effect.gen(function* () {
      const [opened, time] = [yield* openRecording(path), yield* Time]
      const recording = { ...opened, origin: withDeferredIndexes(opened.origin) }
      return yield* Effect.tryPromise({
        try: () => use(recording, new Pace(time)),
        catch: (error) =>
          error instanceof Fault ? error : new NodeError({ message: `Cannot replay ${path}: ${messageOf(error)}` }),
      })
    }),
  )

/** Replays a directory, a backup or an export, to its end or to the first state that is the goal. */
export const replayOffline = (path: string, isGoal?: (state: State) => boolean): Promise<Replayed> =>
  withRecording(path, async (recording, pace) => {
    if (recording.isSelection)
      throw new Error("it has only some of the log. Export without filters, as a user who may take a backup.")
    const state = await replay(recording, pace, isGoal)
    return { origin: recording.origin.index, state, stateHash: await hashOf(state, pace) }
  })

/** Gives the first `Fault`, or what was found sound. */
export const verifyOffline = (path: string): Promise<Checked | Fault> =>
  withRecording(path, async (recording, pace): Promise<Checked> => {
    if (!recording.isSelection) {
      const state = await replay(recording, pace)
      return { first: recording.origin.index + 1, index: state.index, stateHash: await hashOf(state, pace) }
    }
    let [first, index] = [0, 0]
    for await (const entries of recording.runs) for ({ index } of entries) first ||= index
    return { first, index }
  }).catch((error) => (error instanceof Fault ? error : Promise.reject(error)))
