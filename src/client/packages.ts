import type { PackageView } from "../../domain/package/kind.ts"
import type { IpkFile } from "../contract/ipk.ts"
import { PACKAGES_PATH, type UploadFinish, type UploadStart, uploadPath } from "../contract/packages.ts"
import { Unsound } from "../contract/unsound.ts"
import type { Connection } from "./connection.ts"
import { runeError } from "./error.ts"
import type { Request } from "./transport.ts"

const CHUNKS_IN_FLIGHT = 3
/** A busy server makes a chunk wait its turn. Every call may be repeated, so none has a fate to report. */
const PATIENT = { extraMs: 20_000, isWrite: false, advice: "Push it again to resume." }

export interface PushProgress {
  readonly stage: "sending" | "verifying"
  readonly bytes: number
  readonly size: number
}

export interface PushOptions {
  /** Replace a package of the same version and platform, unless it is in use. */
  readonly overwrite?: boolean
  readonly onProgress?: (progress: PushProgress) => void
  readonly signal?: AbortSignal
}

export interface Pushed {
  readonly package: PackageView
  /** Less than its size if an earlier push has sent some. */
  readonly sentBytes: number
  /** False if the cluster had it already. */
  readonly isNew: boolean
}

/** Pushes packages. They are otherwise a kind like any other. */
export class Packages {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** Sends what the cluster lacks of an IPK file, and resolves once a majority of the servers hold it, verified. */
  async push(path: string, options: PushOptions = {}): Promise<Pushed> {
    const { IpkFile } = await import("../contract/ipk.ts")
    return IpkFile.use(path, (ipk) => this.#push(ipk, options)).catch((error: unknown) => {
      if (error instanceof Unsound) throw runeError("Invalid", `${path} ${error.message}.`)
      const { syscall, code } = error as NodeJS.ErrnoException
      throw syscall ? runeError("Invalid", `${path} cannot be read (${code}).`) : error
    })
  }

  async #push(ipk: IpkFile, { overwrite, onProgress, signal }: PushOptions): Promise<Pushed> {
    const { header } = ipk
    const { size } = header.release
    const post = async <Value>(path: string, more?: Partial<Request>): Promise<Value> =>
      (await this.#connection.json<Value>({ method: "POST", path, signal, ...more }, PATIENT)).value

    const body = JSON.stringify({ header, chunks: await ipk.digests(), overwrite })
    const { package: known, upload } = await post<UploadStart>(PACKAGES_PATH, { body })
    if (!upload) return { package: known, sentBytes: 0, isNew: false }
    const path = uploadPath(known.name, upload.id)
    const missing = [...upload.missing]
    let sentBytes = 0
    const report = (): void =>
      onProgress?.({ stage: "sending", bytes: (known.upload?.received ?? 0) + sentBytes, size })
    async function sendChunks(): Promise<void> {
      for (let index = missing.shift(); index !== undefined; index = missing.shift()) {
        const chunk = await ipk.chunk(index)
        await post(`${path}/chunks/${index}`, { body: chunk, headers: { "content-type": "application/octet-stream" } })
        sentBytes += chunk.length
        report()
      }
    }
    report()
    await Promise.all(Array.from({ length: CHUNKS_IN_FLIGHT }, sendChunks)).finally(() => missing.splice(0))

    for (;;) {
      const finish = await post<UploadFinish>(`${path}/finish`)
      onProgress?.({ stage: "verifying", bytes: finish.verifiedBytes, size })
      if (finish.package) return { package: finish.package, sentBytes, isNew: true }
    }
  }
}
