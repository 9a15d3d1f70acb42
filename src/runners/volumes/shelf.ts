import { randomUUID } from "node:crypto"
import { existsSync, renameSync } from "node:fs"
import { mkdir, readdir, rename, rm } from "node:fs/promises"
import { join } from "node:path"
import pLimit from "p-limit"
import { messageOf } from "../../contract/thrown.ts"
import { Unsound } from "../../contract/unsound.ts"
import { BlobError } from "../../ports/blobs.ts"
import { VaultOutage } from "../../ports/vault.ts"
import { launchFailed } from "../faults.ts"
import { run } from "./archive.ts"

/** Long enough that a crash loop, a frequent job or a rollback fetches nothing again. */
const KEPT_UNUSED_MS = 15 * 60_000
const PARTIAL = ".partial"

export interface Parcel {
  readonly digest: string
  /** As in "package site_1.0.0_all_src". */
  readonly title: string
  /** It throws, at the latest in place of its end, unless the bytes have that digest. */
  tar(onRead: (bytes: number) => void): AsyncIterable<Uint8Array>
}

interface Fetch {
  bytes: number
  done?: Promise<void>
}

/** The archives that this node's instances mount, each unpacked once, inside a folder that only this user may enter. */
export class Shelf {
  private readonly fetches = new Map<string, Fetch>()
  private readonly fewAtOnce = pLimit(2)
  private unusedSince = new Map<string, number>()

  constructor(private readonly root: string) {}

  pathOf(digest: string): string {
    return join(this.root, digest)
  }

  /** Says whether it had to be fetched. */
  async stock(parcel: Parcel): Promise<boolean> {
    const { digest } = parcel
    this.unusedSince.delete(digest)
    if (existsSync(this.pathOf(digest))) return false
    const fetch = this.fetches.get(digest) ?? { bytes: 0 }
    this.fetches.set(digest, fetch)
    fetch.done ??= this.fewAtOnce(() => this.unpack(parcel, fetch)).finally(() => this.fetches.delete(digest))
    await fetch.done
    return true
  }

  progressOf({ digest, title }: Parcel): string | undefined {
    const fetch = this.fetches.get(digest)
    return fetch && `Fetching ${title}: ${Math.round(fetch.bytes / 2 ** 20)} MiB so far.`
  }

  /** Removes what has long been unwanted. `wanted` is asked only if the shelf holds anything. */
  async tidy(wanted: () => readonly string[], now: number): Promise<void> {
    const names = existsSync(this.root) ? await readdir(this.root) : []
    const kept = new Set(names.length > 0 ? wanted() : [])
    const unused = names.filter((name) => !kept.has(name) && !this.fetches.has(name.replace(PARTIAL, "")))
    this.unusedSince = new Map(unused.map((name) => [name, this.unusedSince.get(name) ?? now]))
    // Set aside at once, so that none which is half removed passes for whole.
    const doomed = unused
      .filter((name) => now - (this.unusedSince.get(name) ?? now) >= KEPT_UNUSED_MS)
      .map((name) => {
        const aside = this.pathOf(randomUUID())
        renameSync(this.pathOf(name), aside)
        return aside
      })
    for (const path of doomed) await rm(path, { recursive: true, force: true })
  }

  private async unpack({ digest, title, tar }: Parcel, fetch: Fetch): Promise<void> {
    const [draft, { signal }] = [this.pathOf(digest) + PARTIAL, new AbortController()]
    const onRead = (bytes: number): void => {
      fetch.bytes += bytes
    }
    try {
      await rm(draft, { recursive: true, force: true })
      await mkdir(draft, { recursive: true, mode: 0o700 })
      await (await import("../../contract/tar.ts")).unpackTar(draft, tar(onRead))
      await run("chmod", ["-R", "a+rX", draft], signal)
      await run("sync", ["-f", draft], signal)
      await rename(draft, this.pathOf(digest))
    } catch (error) {
      await rm(draft, { recursive: true, force: true })
      if (error instanceof VaultOutage || (error instanceof BlobError && error.reason === "Unavailable")) throw error
      const why = messageOf(error).replace(/\.?$/, ".")
      throw launchFailed(error instanceof Unsound ? `The ${title} ${why}` : `Cannot unpack the ${title}: ${why}`)
    }
  }
}
