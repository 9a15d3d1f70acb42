import { existsSync } from "node:fs"
import { statfs } from "node:fs/promises"
import Docker from "dockerode"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { examineSelf } from "../cluster/examine.ts"
import { loadIdentity } from "../cluster/identity/index.ts"
import { findNatsServer } from "../cluster/nats/host.ts"
import type { Finding } from "../contract/api.ts"
import { type Dial, explainOutage, negotiate } from "../runners/docker/engine.ts"

const LOW_DISK_BYTES = 1024 ** 3

const dial: Dial = (options) => new Docker(options)

const checkDocker: Effect.Effect<Finding> = Effect.promise(() =>
  negotiate(dial).then(
    (): Finding => ({ subject: "docker", level: "ok", message: "The engine answers." }),
    async (error): Promise<Finding> => ({
      subject: "docker",
      level: "warning",
      message: "Only processes can run here.",
      remedy: await explainOutage(dial, error),
    }),
  ),
)

const checkNats = (isNeeded: boolean): Finding =>
  Result.match(findNatsServer(), {
    onSuccess: (path): Finding => ({ subject: "nats-server", level: "ok", message: `Found at ${path}.` }),
    onFailure: ({ message }): Finding => ({
      subject: "nats-server",
      level: isNeeded ? "problem" : "warning",
      message: "This host cannot be a server.",
      remedy: message,
    }),
  })

const checkDisk = (path: string): Effect.Effect<Finding> =>
  Effect.map(
    Effect.promise(() => statfs(path)),
    ({ bavail, bsize }) => {
      const message = `${((bavail * bsize) / 1024 ** 3).toFixed(1)} GiB is free under ${path}.`
      return bavail * bsize >= LOW_DISK_BYTES
        ? { subject: "disk", level: "ok", message }
        : {
            subject: "disk",
            level: "problem",
            message,
            remedy: "Free some space: a server stops when its disk is full.",
          }
    },
  )

/** Checks this host, and with a data directory, that node's way to the servers. The node need not be running. */
export const examineHost = Effect.fnUntraced(function* (dataDir: string | undefined): Effect.fn.Return<Finding[]> {
  const loaded = yield* Effect.result(dataDir === undefined ? Effect.undefined : loadIdentity(dataDir))
  const identity = Result.getOrUndefined(loaded)
  const unusable = Result.isFailure(loaded) ? loaded.failure.message : `${dataDir} holds no node.`
  return [
    yield* checkDocker,
    ...(identity?.role === "agent" ? [] : [checkNats((identity?.roster.length ?? 0) > 1)]),
    yield* checkDisk(dataDir !== undefined && existsSync(dataDir) ? dataDir : process.cwd()),
    ...(identity ? yield* examineSelf(identity) : []),
    ...(dataDir === undefined || identity ? [] : [{ subject: "data", level: "problem", message: unusable } as const]),
  ]
})
