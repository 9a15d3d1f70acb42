import { createHash, hash } from "node:crypto"
import { type FileHandle, open } from "node:fs/promises"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { decoder, explain } from "../../domain/core/decode.ts"
import { CHUNK_BYTES, chunkCountOf, chunkSizeOf, digestOf, Header } from "../../domain/package/header-spec.ts"
import { Unsound, wrongDigest } from "./unsound.ts"

const MAGIC = "IPK1"
/** The magic, and the header's length as 32 bits, lowest byte first. */
const PREFIX_BYTES = 8
const MAX_HEADER_BYTES = 2 ** 20

/** Another program's header may say more than is needed here. */
const decodeLeniently = Schema.decodeUnknownResult(Header)

/** All that comes before the archive in an IPK file. */
export function preambleOf(header: Header): Buffer {
  const json = Buffer.from(JSON.stringify(header, null, 2))
  const prefix = Buffer.alloc(PREFIX_BYTES, MAGIC)
  prefix.writeUInt32LE(json.length, MAGIC.length)
  return Buffer.concat([prefix, json])
}

async function bytesAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position)
  return buffer.subarray(0, bytesRead)
}

function headerIn(bytes: Buffer): Header {
  const json: unknown = Result.getOrThrowWith(
    Result.try(() => JSON.parse(bytes.toString())),
    () => new Unsound("has a header that is not JSON"),
  )
  return Result.getOrThrowWith(
    Result.orElse(decodeLeniently(json), () => decoder(Header)(json)),
    (problems) => {
      const [first] = problems.filter(({ atKey }) => !atKey)
      return new Unsound(`has a faulty header: ${first && explain(first)}`)
    },
  )
}

/** An IPK file on disk. What is wrong with its bytes is thrown as `Unsound`. */
export class IpkFile {
  private constructor(
    private readonly file: FileHandle,
    private readonly archiveAt: number,
    readonly header: Header,
  ) {}

  static async use<Value>(path: string, work: (ipk: IpkFile) => Promise<Value>): Promise<Value> {
    const file = await open(path)
    try {
      return await work(await IpkFile.read(file))
    } finally {
      await file.close()
    }
  }

  private static async read(file: FileHandle): Promise<IpkFile> {
    const prefix = await bytesAt(file, 0, PREFIX_BYTES)
    if (prefix.length < PREFIX_BYTES || prefix.toString("latin1", 0, MAGIC.length) !== MAGIC)
      throw new Unsound(`is not a package: it does not begin with ${MAGIC}`)
    const length = prefix.readUInt32LE(MAGIC.length)
    if (length > MAX_HEADER_BYTES) throw new Unsound("has a header over the limit of 1 MiB")
    const found = (await file.stat()).size - PREFIX_BYTES - length
    if (found < 0) throw new Unsound("ends in the middle of its header")
    const header = headerIn(await bytesAt(file, PREFIX_BYTES, length))
    if (found !== header.release.size)
      throw new Unsound(`has ${found} bytes of archive, where its header says ${header.release.size}`)
    return new IpkFile(file, PREFIX_BYTES + length, header)
  }

  chunk(index: number): Promise<Buffer> {
    return bytesAt(this.file, this.archiveAt + index * CHUNK_BYTES, chunkSizeOf(this.header, index))
  }

  /** Each chunk's SHA-256, once that of the whole is known to be the header's. */
  async digests(): Promise<string[]> {
    const [whole, digests] = [createHash("sha256"), [] as string[]]
    for (let index = 0; index < chunkCountOf(this.header); index++) {
      const chunk = await this.chunk(index)
      whole.update(chunk)
      digests.push(hash("sha256", chunk))
    }
    const digest = whole.digest("hex")
    if (digest !== digestOf(this.header)) throw wrongDigest(digest, digestOf(this.header))
    return digests
  }
}
