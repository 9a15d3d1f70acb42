import Docker from "dockerode"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { NodeFacts } from "../../domain/node/model.ts"
import { Link } from "../ports/link.ts"
import { NodeView } from "../ports/node-view.ts"
import { ReadOutput } from "../ports/output.ts"
import { Submit } from "../ports/submit.ts"
import { Time } from "../ports/time.ts"
import { makeDockerRuntime } from "./docker/runtime.ts"
import { Folders } from "./folders.ts"
import { makeProcessRuntime } from "./process/runtime.ts"
import { makeRunner, type Runner } from "./runner.ts"

export interface RunnersOptions {
  readonly dataDir: string
  /** Called once every runtime has been probed, and on every change. */
  readonly onAvailability: (unavailable: NodeFacts["unavailable"]) => void
}

export type Runners = Pick<Runner, "stopWorkloads">

/** Runs this node's instances and serves their output. Closing the scope leaves every workload running. */
export const startRunners = Effect.fnUntraced(function* ({
  dataDir,
  onAvailability,
}: RunnersOptions): Effect.fn.Return<Runners, never, Scope.Scope | NodeView | Submit | Link | Time> {
  const view = yield* NodeView
  const submit = yield* Submit
  const link = yield* Link
  const time = yield* Time
  const folders = new Folders(dataDir)
  const runtimes = {
    container: makeDockerRuntime({ proprietor: view, folders, time, dial: (options) => new Docker(options) }),
    process: makeProcessRuntime({ folders, time }),
  }
  const runner = makeRunner({ view, submit, time, runtimes, onAvailability })
  const stopServing = link.provide(ReadOutput, ({ instanceId, ...query }, _, signal) =>
    runner.output(instanceId, query, signal),
  )
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      stopServing()
      runner.close()
    }),
  )
  return { stopWorkloads: runner.stopWorkloads }
})
