import * as Schema from "effect/Schema"
import { Natural } from "../core/fields.ts"

/** The SHA-256 of a blob, in lower-case hexadecimal. */
export const Digest = Schema.String.check(
  Schema.isPattern(/^[0-9a-f]{64}$/, { message: "must be 64 lower-case hexadecimal digits" }),
)

/** What the log keeps of bytes that are stored beside it. */
export const BlobRef = Schema.Struct({ digest: Digest, size: Natural })
export type BlobRef = typeof BlobRef.Type
