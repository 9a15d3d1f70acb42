import { existsSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { join as joinPath } from "node:path"
import * as Effect from "effect/Effect"
import { ulid } from "ulid"
import { memberIdOf } from "../../domain/node/model.ts"
import {
  foundIdentity,
  type Identity,
  join,
  reissue,
  saveIdentity,
  withoutClusterKey,
} from "../cluster/identity/index.ts"
import type { Ports } from "../contract/join.ts"
import type { NodeError } from "../ports/node-error.ts"
import { HISTORY_FOLDER } from "./data-dir.ts"
import { attempt, fail } from "./failure.ts"
import { defaultName } from "./host.ts"
import type { NodeOptions } from "./options.ts"

export interface Place {
  readonly address: string
  readonly ports: Ports
  /** Further names for a server's certificate. */
  readonly apiNames: readonly string[]
}

export const readJoinToken = (file: string): Effect.Effect<string, NodeError> =>
  attempt("read the join token", () => readFile(file, "utf8"))

/** Refuses flags that contradict what the data directory says. */
export function checkResumable(
  identity: Identity,
  { mode, name, dataDir }: NodeOptions,
): Effect.Effect<void, NodeError> {
  const isShared = identity.role === "agent" || identity.roster.length > 1
  if (mode === "dev" ? isShared : mode !== identity.role)
    return fail(`${dataDir} belongs to a cluster's ${identity.role}. Start it with \`rune ${identity.role}\`.`)
  if (name !== undefined && name !== identity.name)
    return fail(`${dataDir} belongs to the node "${identity.name}", which cannot be renamed. Leave out --name.`)
  return Effect.void
}

/** Resumes, joins or founds, and saves the identity. */
export const enrol = Effect.fnUntraced(function* (
  options: NodeOptions,
  stored: Identity | undefined,
  place: Place,
  isKeyGiven: boolean,
): Effect.fn.Return<Identity, NodeError> {
  const { mode, dataDir, joinTokenFile, certificateLifetimeMs: lifetimeMs } = options
  const saved = (identity: Identity): Effect.Effect<Identity, NodeError> =>
    Effect.as(saveIdentity(dataDir, identity), identity)
  if (stored?.role === "agent") return yield* saved({ ...stored, address: place.address })
  if (stored) return yield* Effect.flatMap(reissue(stored, { ...place, lifetimeMs }), saved)

  if (existsSync(joinPath(dataDir, HISTORY_FOLDER)))
    return yield* fail(
      `${dataDir} has a log but no identity.json. Put that file back, or start with an empty directory.`,
    )
  const name = options.name ?? (mode === "dev" ? "dev" : defaultName(place.address))
  if (joinTokenFile !== undefined) {
    const token = yield* readJoinToken(joinTokenFile)
    return yield* join({
      dataDir,
      token,
      role: mode === "agent" ? "agent" : "server",
      name,
      lifetimeMs,
      isKeyGiven,
      ...place,
    })
  }
  if (mode === "agent")
    return yield* fail("A new agent needs --join-token-file. `rune cluster token --role agent` prints a token.")
  const id = ulid()
  const memberId = memberIdOf({ id, incarnation: 1 })
  return yield* Effect.flatMap(
    foundIdentity({ id, name, memberId, clusterId: ulid(), epoch: ulid(), lifetimeMs, ...place }),
    (founded) => saved(isKeyGiven ? withoutClusterKey(founded) : founded),
  )
})
