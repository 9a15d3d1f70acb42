import { pipeline, type Transform } from "node:stream"
import { createGunzip, createGzip } from "node:zlib"
import type { Compression } from "../../domain/package/mount-spec.ts"
import { ProgramFailed, programOutput } from "./program.ts"
import { messageOf } from "./thrown.ts"
import { Unsound } from "./unsound.ts"

type Bytes = AsyncIterable<Uint8Array>

const ZLIB = { chunkSize: 256 * 1024 }
/** Four times what `xz -9` asks for. */
const XZ_MEMORY = "256MiB"

/** A failure of the source is thrown by the result. */
const through = (bytes: Bytes, transform: Transform): Bytes => pipeline(bytes, transform, () => {})

export function compressed(bytes: Bytes, compression: Compression): Bytes {
  if (compression === "xz") return programOutput("xz", ["--threads=0"], undefined, bytes)
  return compression === "gzip" ? through(bytes, createGzip(ZLIB)) : bytes
}

/** The work is done off the event loop, and only as fast as the result is read. */
export async function* decompressed(bytes: Bytes, compression: Compression): AsyncGenerator<Uint8Array> {
  try {
    if (compression === "xz")
      yield* programOutput(
        "xz",
        ["--decompress", "--format=xz", "--threads=1", `--memlimit=${XZ_MEMORY}`],
        undefined,
        bytes,
      )
    else yield* compression === "gzip" ? through(bytes, createGunzip(ZLIB)) : bytes
  } catch (error) {
    const isTheirs = error instanceof ProgramFailed || (error as NodeJS.ErrnoException).code?.startsWith("Z_")
    throw isTheirs ? new Unsound(`is not sound ${compression} data (${messageOf(error)})`) : error
  }
}

export const isGzip = (bytes: Uint8Array): boolean => bytes[0] === 0x1f && bytes[1] === 0x8b

export async function* gunzippedIfNeedBe(bytes: AsyncGenerator<Uint8Array>): AsyncGenerator<Uint8Array> {
  const first = await bytes.next()
  if (first.done) return
  async function* whole(): AsyncGenerator<Uint8Array> {
    yield first.value
    yield* bytes
  }
  yield* decompressed(whole(), isGzip(first.value) ? "gzip" : "")
}
