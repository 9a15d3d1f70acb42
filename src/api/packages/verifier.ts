import * as Result from "effect/Result"
import pLimit from "p-limit"
import { buildOf } from "../../../domain/package/match.ts"
import type { Extent, Upload } from "../../../domain/package/model.ts"
import type { BlobStore } from "../../ports/blobs.ts"
import type { Time } from "../../ports/time.ts"
import type { Pace } from "./pace.ts"

/** A caller hears this often how far it has come, and so does not take the server for dead. */
const PATIENCE_MS = 500
/** How long a verdict waits for a caller that has gone. */
const KEPT_MS = 60_000

interface Verification {
  bytes: number
  verdict?: Result.Result<Extent, unknown>
  done?: Promise<void>
}

/** Reads uploads back as a node will, one at a time, and keeps going between a caller's calls. */
export class Verifier {
  private readonly running = new Map<string, Verification>()
  private readonly inTurn = pLimit(1)

  constructor(
    private readonly blobs: BlobStore["Service"],
    private readonly time: Time["Service"],
    private readonly pace: Pace,
  ) {}

  /** Starts on it unless that is under way, and waits a little for the verdict. */
  async ask(upload: Upload): Promise<Pick<Verification, "bytes" | "verdict">> {
    const verification = this.running.get(upload.id) ?? this.start(upload)
    await new Promise<void>((resolve) => {
      const cancel = this.time.after(PATIENCE_MS, resolve)
      void verification.done?.then(cancel).then(resolve)
    })
    const { bytes, verdict } = verification
    if (verdict && Result.isFailure(verdict)) this.running.delete(upload.id)
    return { bytes, verdict }
  }

  private start(upload: Upload): Verification {
    const verification: Verification = { bytes: 0 }
    verification.done = this.inTurn(async () => {
      verification.verdict = await this.verify(upload, verification).then(Result.succeed, Result.fail)
      AbortSignal.timeout(KEPT_MS).onabort = () => this.running.delete(upload.id)
    })
    this.running.set(upload.id, verification)
    return verification
  }

  private async verify(upload: Upload, progress: Verification): Promise<Extent> {
    const [{ tarOf }, { inspectTar }] = await Promise.all([
      import("../../ports/package-bytes.ts"),
      import("../../contract/tar.ts"),
    ])
    const tar = tarOf(this.blobs, buildOf(upload), (bytes) => {
      progress.bytes += bytes
    })
    return inspectTar(this.pace.over(tar))
  }
}
