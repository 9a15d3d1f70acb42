import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Result from "effect/Result"
import type { BlobRef } from "../../domain/blob/model.ts"

export class BlobError extends Data.TaggedError("BlobError")<{
  /** `Unavailable` may pass. `Source` is a failure of the bytes that were to be stored. */
  readonly reason: "NotFound" | "Unavailable" | "TooLarge" | "Source"
  readonly message: string
}> {}

export type Bytes = Uint8Array | AsyncIterable<Uint8Array>

export interface PutOptions {
  readonly maxBytes?: number
  readonly signal?: AbortSignal
}

/** Bytes too large for the log, named by their SHA-256. They are stored as given, so seal what is secret. */
export class BlobStore extends Context.Service<
  BlobStore,
  {
    /** Succeeds once a majority of the voters have synced the bytes. A row must refer to them within an hour. */
    put(bytes: Bytes, options?: PutOptions): Promise<Result.Result<BlobRef, BlobError>>
    /** Moves to another server if one fails. Throws `BlobError`, and never gives the last chunk of wrong bytes. */
    read(digest: string, signal?: AbortSignal): AsyncIterable<Uint8Array>
  }
>()("runelog/BlobStore") {}
