import { mkdir } from "node:fs/promises"
import { join, resolve } from "node:path"
import { isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Roster } from "../../contract/join.ts"
import { isAlive } from "../../contract/process-table.ts"
import { capFile, writeAtomically } from "../../ports/files.ts"
import type { NodeError } from "../../ports/node-error.ts"
import type { Identity } from "../identity/identity.ts"
import { type NatsFiles, natsFiles } from "./config.ts"
import { findNatsServer } from "./host.ts"
import { inFolder, LOG_FILE, reload, runningIn, start, stop } from "./process.ts"

const CHECK_EVERY_MS = 200
const RETRY_AFTER_MS = 1000
const MAX_LOG_BYTES = 4 * 1024 * 1024

export interface NatsSupervisor {
  /** Returns at once. Changes in quick succession become one reload, and no change none. */
  update(identity: Identity, roster: Roster): Effect.Effect<void>
}

interface Options {
  readonly dataDir: string
  readonly identity: Identity
  readonly roster: Roster
}

/** Keeps this server's NATS running and configured until the scope closes. It is listening when this returns. */
export const superviseNats = Effect.fnUntraced(function* ({
  dataDir,
  identity,
  roster,
}: Options): Effect.fn.Return<NatsSupervisor, NodeError, Scope.Scope> {
  const program = yield* Effect.fromResult(findNatsServer())
  const folder = resolve(dataDir, "nats")
  let wanted = { identity, roster }
  let applied: { readonly wanted: typeof wanted; readonly files: NatsFiles } | undefined
  let nats = runningIn(folder)
  let lastComplaint: string | undefined

  const write = (files: NatsFiles): Effect.Effect<void, NodeError> =>
    inFolder(folder, async () => {
      await mkdir(folder, { recursive: true, mode: 0o700 })
      await Promise.all(Object.entries(files).map(([name, text]) => writeAtomically(join(folder, name), text, 0o600)))
    })

  const converge = Effect.gen(function* () {
    const target = wanted
    const files = applied?.wanted === target ? applied.files : natsFiles(target.identity, target.roster)
    const changed = !isDeepStrictEqual(files, applied?.files)
    if (nats && !isAlive(nats)) {
      nats = undefined
      yield* Effect.logWarning(`NATS has stopped and is being restarted; see ${join(folder, LOG_FILE)}`)
    }
    if (changed || !nats) yield* write(files)
    if (changed && nats && !(yield* reload(folder, nats))) {
      nats = undefined
      yield* Effect.logInfo("NATS is being restarted to take its new configuration")
      yield* stop(folder)
    }
    nats ??= yield* start(program, folder, target.identity)
    applied = { wanted: target, files }
    lastComplaint = undefined
  })

  const complain = Effect.fnUntraced(function* ({ message }: { readonly message: string }) {
    if (message !== lastComplaint) yield* Effect.logWarning(message)
    lastComplaint = message
    yield* Effect.sleep(RETRY_AFTER_MS)
  })

  yield* Effect.addFinalizer(() => stop(folder))
  yield* converge
  // The log is capped in the same loop, so never while a start or reload is reading it.
  yield* Effect.sleep(CHECK_EVERY_MS).pipe(
    Effect.andThen(inFolder(folder, () => capFile(join(folder, LOG_FILE), MAX_LOG_BYTES))),
    Effect.catch(complain),
    Effect.andThen(converge),
    Effect.catch(complain),
    Effect.catchDefect((defect) => complain({ message: `Cannot supervise NATS: ${defect}` })),
    Effect.forever,
    Effect.forkScoped,
  )

  return {
    update: (identity, roster) =>
      Effect.sync(() => {
        wanted = { identity, roster }
      }),
  }
})
