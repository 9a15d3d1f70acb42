import Docker from "dockerode"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import type { NodeFacts } from "../../domain/node/model.ts"
import { BlobStore } from "../ports/blobs.ts"
import { ReadHealth } from "../ports/health.ts"
import { Link } from "../ports/link.ts"
import type { LogSink } from "../ports/logs.ts"
import { ReadHost } from "../ports/metrics.ts"
import { NodeView } from "../ports/node-view.ts"
import { ReadOutput } from "../ports/output.ts"
import { Submit } from "../ports/submit.ts"
import { Time } from "../ports/time.ts"
import { ReadCounters, SampleUsage } from "../ports/usage.ts"
import { Vault } from "../ports/vault.ts"
import { Collector } from "./collector.ts"
import { pressureOn } from "./disks.ts"
import { makeDockerRuntime } from "./docker/runtime.ts"
import { Folders } from "./folders.ts"
import { runFunctions } from "./functions/runner.ts"
import { readHostStatus } from "./host-status.ts"
import type { Overlay } from "./overlay.ts"
import { makeProcessRuntime } from "./process/runtime.ts"
import { reloadInstances } from "./reload.ts"
import { makeRunner, type Runner, type RunnerOptions } from "./runner.ts"
import type { Lacks } from "./runtime.ts"
import { serveSessions } from "./sessions/serve.ts"
import type { RunnerSettings } from "./settings.ts"
import { sift } from "./sift.ts"
import { runStacks } from "./stacks/index.ts"
import { findTofu } from "./stacks/tofu.ts"
import { timed } from "./timings.ts"
import { readCounters, sampleUsage } from "./usage.ts"
import { startVolumes } from "./volumes/index.ts"

const DISK_CHECK_MS = 10_000
const CHECKS_PER_COLLECTION = 30

export interface RunnersOptions {
  readonly dataDir: string
  readonly servers: () => readonly string[]
  readonly settings?: RunnerSettings
  /** Takes all that workloads write. */
  readonly sink?: LogSink
  /** In kernel mode. */
  readonly overlay?: Overlay
  readonly withdraw?: RunnerOptions["withdraw"]
  /** Called once every runtime has been probed, and on every change. */
  readonly onFacts: (facts: Pick<NodeFacts, "unavailable" | "diskPressure" | "hasTofu">) => void
}

export type Runners = Pick<Runner, "stopWorkloads">

type Needs = Scope.Scope | NodeView | Submit | Link | Time | Vault | BlobStore

/** Runs this node's instances and serves their output. Closing the scope leaves every workload running. */
export const startRunners = Effect.fnUntraced(function* ({
  dataDir,
  servers,
  settings,
  sink,
  overlay,
  withdraw,
  onFacts,
}: RunnersOptions): Effect.fn.Return<Runners, never, Needs> {
  const view = yield* NodeView
  const submit = yield* Submit
  const link = yield* Link
  const time = yield* Time
  const vault = yield* Vault
  const run = Effect.runForkWith(yield* Effect.context<never>())
  const warn = (message: string): void => void run(Effect.logWarning(message))
  const folders = new Folders(dataDir, settings?.keptOutputBytes)
  const runtimes = {
    container: timed(
      "container",
      makeDockerRuntime({
        proprietor: view,
        folders,
        time,
        vault,
        settings,
        overlay,
        dial: (options) => new Docker(options),
      }),
    ),
    process: timed("process", makeProcessRuntime({ folders, time, overlay, isCollected: sink !== undefined })),
  }
  let unavailable: Lacks | undefined
  let diskPressure = yield* Effect.promise(() => pressureOn([folders.dataDir], undefined))
  let tofu = findTofu()
  const tell = (): void =>
    unavailable && onFacts({ unavailable, ...(diskPressure && { diskPressure }), ...(tofu && { hasTofu: true }) })
  const onAvailability = (lacks: Lacks): void => {
    unavailable = lacks
    tell()
  }
  const collector = sink && new Collector({ sink, view, time, warn })
  const volumes = startVolumes({
    dataDir,
    runtimes: collector?.around(runtimes) ?? runtimes,
    view,
    submit,
    link,
    vault,
    time,
    warn,
    localVolumeRoot: settings?.localVolumeRoot,
    docker: runtimes.container.volumes,
    blobs: yield* BlobStore,
  })
  const runner = makeRunner({ view, submit, time, vault, runtimes: volumes.runtimes, onAvailability, withdraw, warn })

  let checks = 0
  let lastComplaint: string | undefined
  async function tendDisks(): Promise<void> {
    const [before, tofuBefore] = [diskPressure, tofu]
    tofu = findTofu()
    diskPressure = await pressureOn([folders.dataDir, runtimes.container.rootDir() ?? []].flat(), before)
    if (diskPressure !== before || tofu !== tofuBefore) tell()
    if (!diskPressure && checks++ % CHECKS_PER_COLLECTION !== 0) return
    const collected = await runtimes.container.collectImages(diskPressure !== undefined)
    const complaint = Result.isFailure(collected) ? collected.failure.message : undefined
    if (complaint && complaint !== lastComplaint) warn(`Cannot remove unused images: ${complaint}`)
    lastComplaint = complaint
  }
  yield* Effect.forkScoped(Effect.forever(Effect.delay(Effect.promise(tendDisks), DISK_CHECK_MS)))

  const stops = [
    link.provide(ReadOutput, ({ instanceId, ...query }, _, signal) =>
      sift((asked) => runner.output(instanceId, asked, signal), query),
    ),
    link.handle(ReadHealth, ({ instanceIds }) => instanceIds.flatMap((id) => runner.health(id) ?? [])),
    link.handle(ReadCounters, (wanted) => readCounters(runtimes, time, wanted)),
    link.handle(SampleUsage, (wanted) => sampleUsage(runtimes, time, wanted)),
    serveSessions({ link, time, vault, runtimes: volumes.runtimes }),
    runFunctions({ view, link, time, folders, servers, runtime: runtimes.container }),
    reloadInstances({ view, submit, time, vault, runtimes, warn }),
    link.handle(ReadHost, async () => readHostStatus(dataDir, await runtimes.container.status())),
    () => collector?.close(),
    runStacks({
      dataDir,
      providerMirror: settings?.providerMirror,
      view,
      link,
      blobs: yield* BlobStore,
      servers,
      warn,
    }),
    runner.close,
    volumes.close,
  ]
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      for (const stop of stops) stop()
    }),
  )
  return { stopWorkloads: runner.stopWorkloads }
})
