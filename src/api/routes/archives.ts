import { createHash, type Hash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { rightToUpload, UploadArchive } from "../../../domain/archive/decide.ts"
import { MAX_ARCHIVE_BYTES } from "../../../domain/archive/model.ts"
import { Name } from "../../../domain/core/fields.ts"
import { makeArchiveKey } from "../../cluster/vault/volumes.ts"
import { ciphered } from "../../contract/cipher.ts"
import { problem } from "../../contract/problem.ts"
import { stateFor } from "../access.ts"
import { submitFor } from "../admit.ts"
import { reader, tooLarge } from "../input.ts"
import type { Backend, Route } from "../route.ts"
import { ringOf } from "../sealing/seal.ts"

async function* hashed(chunks: AsyncIterable<Uint8Array>, hash: Hash): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) {
    hash.update(chunk)
    yield chunk
  }
}

export function archiveRoutes(backend: Backend): Route[] {
  const readParams = reader(Schema.Struct({ namespace: Name }))
  const overLimit = Effect.fail(tooLarge("The archive", `${MAX_ARCHIVE_BYTES / 2 ** 20} MiB`))
  return [
    {
      method: "POST",
      path: "/v1/namespaces/:namespace/archives",
      summary: "Stores the body, a tar file that may be gzipped, for the namespace's templates to mount by its digest.",
      isUpload: true,
      handle: Effect.fnUntraced(function* (call) {
        const { namespace } = yield* readParams({ ...call.params })
        yield* stateFor(backend, call.actor, [rightToUpload(namespace)], false)
        if (Number(call.headers["content-length"]) > MAX_ARCHIVE_BYTES) return yield* overLimit
        const key = makeArchiveKey(yield* Effect.fromResult(ringOf(backend)))
        const hash = createHash("sha256")
        const encrypted = ciphered(hashed(call.upload, hash), key.plain)
        const stored = yield* Effect.promise(() => backend.blobs.put(encrypted, { maxBytes: MAX_ARCHIVE_BYTES }))
        if (Result.isFailure(stored)) {
          const { reason, message } = stored.failure
          return yield* reason === "TooLarge"
            ? overLimit
            : Effect.fail(problem("NoQuorum", message, { fate: "not-applied" }))
        }
        const [digest, blob] = [hash.digest("hex"), { ...stored.success, key: key.sealed }]
        const { index } = yield* submitFor(backend, call, UploadArchive.make({ namespace, digest, blob }))
        return { index, json: { digest, size: blob.size } }
      }),
    },
  ]
}
