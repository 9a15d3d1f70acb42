import { writeSync } from "node:fs"
import { type FileHandle, open, readFile } from "node:fs/promises"
import { encode } from "../codec.ts"
import { codeOf, createDurably, decodeStored } from "./files.ts"

/** Of fixed width, so that each version overwrites the last in place, within one sector. */
export const serialKey = (serial: number): string => String(serial).padStart(16, "0")

const contentFor = (serial: number): Uint8Array => encode({ serial: serialKey(serial) })

/**
 * The serial number of the last synced write, kept outside LevelDB. LevelDB drops a damaged tail in silence, and
 * only this tells a lost promise from a torn write that was never acknowledged.
 */
export class Marker {
  private readonly file: FileHandle

  private constructor(file: FileHandle) {
    this.file = file
  }

  static async read(path: string): Promise<number | undefined> {
    try {
      return Number(decodeStored<{ serial: string }>(await readFile(path), path).serial)
    } catch (error) {
      if (codeOf(error) === "ENOENT") return undefined
      throw error
    }
  }

  static create(path: string): Promise<void> {
    return createDurably(path, contentFor(0))
  }

  static async open(path: string): Promise<Marker> {
    return new Marker(await open(path, "r+"))
  }

  /** Only reaches the page cache, which takes microseconds. A marker that lags after a power cut accuses nobody. */
  advance(serial: number): void {
    const content = contentFor(serial)
    writeSync(this.file.fd, content, 0, content.length, 0)
  }

  sync(): Promise<void> {
    return this.file.datasync()
  }

  close(): Promise<void> {
    return this.file.close()
  }
}
