import { createHash } from "node:crypto"
import * as Result from "effect/Result"
import type { BlobRef } from "../../../domain/blob/model.ts"
import { messageOf } from "../../contract/thrown.ts"
import { BlobError, type BlobStore, type Bytes, type PutOptions } from "../../ports/blobs.ts"
import type { Link } from "../../ports/link.ts"
import { ServerOrder } from "../../ports/server-order.ts"
import { CHUNK_BYTES, PutBlob, PutSmallBlob, ReadBlob, SMALL_CALL } from "./contract.ts"

const unavailable = (message: string): BlobError => new BlobError({ reason: "Unavailable", message })

/** A signal of its own for each transfer, so that listeners do not gather on a shared one. */
export const orNever = (signal?: AbortSignal): AbortSignal => signal ?? new AbortController().signal

/** Each server takes up where the one before broke off. */
async function* chunksFrom(
  link: Link["Service"],
  servers: ServerOrder,
  digest: string,
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  let offset = 0
  let failure = new BlobError({ reason: "NotFound", message: `No server has the blob ${digest}.` })
  for (const server of servers.list()) {
    let isAbsent = false
    try {
      for await (const chunk of link.stream(server, ReadBlob, { digest, offset }, signal)) {
        if (chunk === null) isAbsent = true
        else {
          offset += chunk.length
          yield chunk
        }
      }
      if (!isAbsent) return servers.answered(server)
    } catch (thrown) {
      failure = unavailable(`The blob ${digest} cannot be read now. ${messageOf(thrown)}.`)
    }
  }
  throw failure
}

export async function* readFrom(
  link: Link["Service"],
  servers: ServerOrder,
  digest: string,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256")
  let withheld: Uint8Array | undefined
  for await (const chunk of chunksFrom(link, servers, digest, orNever(signal))) {
    hash.update(chunk)
    if (withheld) yield withheld
    withheld = chunk
  }
  if (hash.digest("hex") !== digest) throw unavailable(`The blob ${digest} was damaged on its way.`)
  if (withheld) yield withheld
}

async function* piecesOf(bytes: Bytes, maxBytes: number): AsyncGenerator<Uint8Array> {
  let size = 0
  for await (const chunk of bytes instanceof Uint8Array ? [bytes] : bytes) {
    size += chunk.length
    if (size > maxBytes)
      throw new BlobError({ reason: "TooLarge", message: `It is over the limit of ${maxBytes} bytes.` })
    for (let start = 0; start < chunk.length; start += CHUNK_BYTES) yield chunk.subarray(start, start + CHUNK_BYTES)
  }
}

/** Any node's way to the blobs: through itself if it is a server, and else through the first that answers. */
export function makeBlobStore(link: Link["Service"], servers: () => readonly string[]): BlobStore["Service"] {
  const order = new ServerOrder(link.self, servers)

  async function put(bytes: Bytes, options: PutOptions = {}): Promise<Result.Result<BlobRef, BlobError>> {
    let failure = unavailable("No server is known.")
    let isSpent = false
    let ownFailure: BlobError | undefined
    async function* input(): AsyncGenerator<Uint8Array> {
      isSpent = !(bytes instanceof Uint8Array)
      try {
        yield* piecesOf(bytes, options.maxBytes ?? Number.POSITIVE_INFINITY)
      } catch (thrown) {
        const isOurs = thrown instanceof BlobError
        ownFailure = isOurs ? thrown : new BlobError({ reason: "Source", message: messageOf(thrown) })
        throw ownFailure
      }
    }
    const { maxBytes = CHUNK_BYTES, signal } = options
    const isSmall = bytes instanceof Uint8Array && bytes.length <= Math.min(CHUNK_BYTES, maxBytes)
    async function putOn(server: string): Promise<BlobRef> {
      if (isSmall) return Result.getOrThrow(await link.call(server, PutSmallBlob, bytes, { ...SMALL_CALL, signal }))
      for await (const item of link.stream(server, PutBlob, null, orNever(signal), input()))
        if (item !== "send") return item
      throw new Error("The server gave no answer")
    }
    for (const server of order.list()) {
      try {
        const blob = await putOn(server)
        order.answered(server)
        return Result.succeed(blob)
      } catch (thrown) {
        failure = unavailable(`The bytes were not stored. ${messageOf(thrown)}.`)
      }
      if (isSpent || ownFailure) break
    }
    return Result.fail(ownFailure ?? failure)
  }

  return { put, read: (digest, signal) => readFrom(link, order, digest, signal) }
}
