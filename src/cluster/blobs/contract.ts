import type { BlobRef } from "../../../domain/blob/model.ts"
import type { Method } from "../../ports/link.ts"

export const CHUNK_BYTES = 128 * 1024

/** The bytes are the stream's input, which the first item asks for. */
export const PutBlob: Method<null, "send" | BlobRef> = { name: "blob-put", callers: "nodes" }

/** Bytes that fit in one chunk go to all the voters at once, with `KeepSmallBlob`. */
export const PutSmallBlob: Method<Uint8Array, BlobRef> = { name: "blob-put-small", callers: "nodes" }
export const KeepSmallBlob: Method<Uint8Array, null> = { name: "blob-keep-small", callers: "servers" }
export const SMALL_CALL = { timeoutMs: 30_000 }

/** This server's own copy from an offset, once it has been checked. `null` if it has none for the caller. */
export const ReadBlob: Method<{ readonly digest: string; readonly offset: number }, Uint8Array | null> = {
  name: "blob-read",
  callers: "nodes",
}

/** Has a server fetch a blob from the caller. It is a stream so that it may take as long as the blob needs. */
export const CopyBlob: Method<string, "copied"> = { name: "blob-copy", callers: "servers" }

/** Whether a server has fetched all that there is to fetch, up to an index. */
export const HasBlobs: Method<number, boolean> = { name: "blob-complete", callers: "servers" }
