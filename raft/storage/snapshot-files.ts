import { type FileHandle, open, readdir, rm } from "node:fs/promises"
import { join } from "node:path"
import { encode } from "../codec.ts"
import { StorageError } from "../errors.ts"
import { codeOf, createDurably, decodeStored, PARTIAL_SUFFIX } from "./files.ts"

const LENGTH_BYTES = 4

/** The last frame has no chunk, so a file cut between two frames is noticed too. */
interface SnapshotFrame {
  readonly index: number
  readonly number: number
  readonly chunk?: Uint8Array
}

function* withLength(frame: SnapshotFrame): Generator<Uint8Array> {
  const bytes = encode(frame)
  const length = Buffer.alloc(LENGTH_BYTES)
  length.writeUInt32BE(bytes.length)
  yield length
  yield bytes
}

async function* framesOf(index: number, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let number = 0
  for await (const chunk of chunks) yield* withLength({ index, number: number++, chunk })
  yield* withLength({ index, number })
}

async function* chunksOf(file: FileHandle, path: string, index: number): AsyncGenerator<Uint8Array> {
  let { size: left } = await file.stat()
  const take = async (length: number): Promise<Buffer> => {
    if (length > left) throw new StorageError("Damaged", `${path} is cut short`)
    left -= length
    return (await file.read(Buffer.alloc(length), 0, length)).buffer
  }
  for (let number = 0; ; number++) {
    const frame = decodeStored<SnapshotFrame>(await take((await take(LENGTH_BYTES)).readUInt32BE()), path)
    if (frame.index !== index || frame.number !== number) throw new StorageError("Damaged", `${path} is out of order`)
    if (!frame.chunk) return
    yield frame.chunk
  }
}

/** A folder with one file per snapshot, named by its index. */
export class SnapshotFiles {
  private readonly folder: string

  constructor(folder: string) {
    this.folder = folder
  }

  save(index: number, chunks: AsyncIterable<Uint8Array>): Promise<void> {
    return createDurably(join(this.folder, String(index)), framesOf(index, chunks))
  }

  async *read(index: number): AsyncGenerator<Uint8Array> {
    const path = join(this.folder, String(index))
    let file: FileHandle | undefined
    try {
      file = await open(path, "r")
      yield* chunksOf(file, path, index)
    } catch (error) {
      throw codeOf(error) === "ENOENT" ? new StorageError("Damaged", `${path} is missing`) : StorageError.from(error)
    } finally {
      await file?.close()
    }
  }

  async verify(index: number): Promise<void> {
    for await (const _ of this.read(index));
  }

  dropBefore(index: number): Promise<void> {
    return this.drop((name) => Number(name) < index)
  }

  dropPartial(): Promise<void> {
    return this.drop((name) => name.endsWith(PARTIAL_SUFFIX))
  }

  private async drop(unwanted: (name: string) => boolean): Promise<void> {
    for (const name of await readdir(this.folder))
      if (unwanted(name)) await rm(join(this.folder, name), { force: true })
  }
}
