import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { RunDesk } from "../cluster/functions/desk.ts"
import { rotateSecrets } from "../cluster/rotation/runner.ts"
import type { ClusterKeys } from "../cluster/vault/keys.ts"
import type { BlobStore } from "../ports/blobs.ts"
import { Link } from "../ports/link.ts"
import type { Replica } from "../ports/replica.ts"
import { Time } from "../ports/time.ts"

/** A server's part in running functions, and in rotating secrets, which a function may generate. */
export const serveFunctions = Effect.fnUntraced(function* (
  replica: Replica["Service"],
  keys: ClusterKeys,
  blobs: BlobStore["Service"],
): Effect.fn.Return<RunDesk, never, Scope.Scope | Link | Time> {
  const time = yield* Time
  const runs = new RunDesk(replica, keys, blobs, yield* Link, time)
  for (const stop of [() => runs.close(), rotateSecrets({ replica, runs, keys, time })])
    yield* Effect.addFinalizer(() => Effect.sync(stop))
  return runs
})
