import { createHash } from "node:crypto"
import { Readable } from "node:stream"
import type { Build } from "../../domain/package/mount-spec.ts"
import { decompressed } from "../contract/compression.ts"
import { wrongDigest } from "../contract/unsound.ts"
import type { BlobStore } from "./blobs.ts"

/** A package's tar archive, from its chunks. It ends with `Unsound` unless they add up to its digest. */
export async function* tarOf(
  blobs: Pick<BlobStore["Service"], "read">,
  { chunks, digest, compress }: Pick<Build, "chunks" | "digest" | "compress">,
  onRead?: (bytes: number) => void,
): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256")
  // One chunk is on its way while the last is being used.
  const fetched = Readable.from(chunks).map((chunk: string) => Readable.from(blobs.read(chunk)).toArray(), {
    concurrency: 2,
  })
  async function* archive(): AsyncGenerator<Uint8Array> {
    for await (const pieces of fetched as AsyncIterable<Uint8Array[]>)
      for (const piece of pieces) {
        hash.update(piece)
        onRead?.(piece.length)
        yield piece
      }
  }
  yield* decompressed(archive(), compress)
  const found = hash.digest("hex")
  if (found !== digest) throw wrongDigest(found, digest)
}
