import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { BLOB_HOLDERS } from "../../domain/kinds.ts"
import { BlobFiles } from "../cluster/blobs/files.ts"
import { BlobKeeper } from "../cluster/blobs/keeper.ts"
import { Link } from "../ports/link.ts"
import type { NodeError } from "../ports/node-error.ts"
import type { Replica } from "../ports/replica.ts"
import { Time } from "../ports/time.ts"
import { attempt } from "./failure.ts"

export const keepBlobs = Effect.fnUntraced(function* (
  dataDir: string,
  replica: Replica["Service"],
): Effect.fn.Return<BlobKeeper, NodeError, Scope.Scope | Link | Time> {
  const files = yield* attempt(`open the blobs in ${dataDir}`, () => BlobFiles.open(dataDir))
  const keeper = new BlobKeeper({ replica, files, holders: BLOB_HOLDERS, link: yield* Link, time: yield* Time })
  yield* Effect.addFinalizer(() => Effect.sync(() => keeper.close()))
  return keeper
})
