import { readFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { formatOf } from "../../domain/cluster/model.ts"
import { assertKnownVersion } from "../engine/batch.ts"
import { unlessMissing, writeAtomically } from "../ports/files.ts"
import type { NodeError } from "../ports/node-error.ts"
import type { Replica } from "../ports/replica.ts"
import { attempt } from "./failure.ts"

/** It holds the cluster's format once that has risen, so that an older `rune` stops before it opens anything. */
const FORMAT_FILE = "format"

export const refuseNewerData = (dataDir: string): Effect.Effect<void, NodeError> =>
  attempt(`use the data directory ${dataDir}`, async () =>
    assertKnownVersion(Number((await readFile(join(dataDir, FORMAT_FILE), "utf8").catch(unlessMissing)) ?? 1)),
  )

export function keepFormatMark(dataDir: string, replica: Replica["Service"]): Effect.Effect<void, never, Scope.Scope> {
  let marked = 1
  function mark(): void {
    const format = formatOf(replica.state())
    if (format <= marked) return
    marked = format
    // Without the mark, the first batch in the new format is what stops an older `rune`.
    writeAtomically(join(dataDir, FORMAT_FILE), `${format}\n`, 0o600).catch(() => {})
  }
  return Effect.suspend(() => {
    const stop = replica.subscribe(mark)
    mark()
    return Effect.addFinalizer(() => Effect.sync(stop))
  })
}
