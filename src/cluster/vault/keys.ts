import { mkdir, readdir, readFile, rm } from "node:fs/promises"
import { join } from "node:path"
import { KEYRING, type Keyring } from "../../../domain/keyring/model.ts"
import type { State } from "../../../domain/state.ts"
import { writeAtomically } from "../../ports/files.ts"
import { keyFingerprint } from "../identity/index.ts"
import { unwrap, wrap } from "./cipher.ts"
import { Ring } from "./ring.ts"

export const KEY_AWAITED = "This server is still fetching the new cluster key from the others."

const FOLDER = "keys"
const PURPOSE = "runelog rotated key"

export const fingerprintsIn = (state: State): readonly string[] => state.keyring.get(KEYRING)?.fingerprints ?? []

/**
 * The cluster keys that a server holds: the one that it was started with, and those from later rotations. Each of
 * those is a file, wrapped in the first, so that a key which is kept off the disk keeps its successors off it too.
 */
export class ClusterKeys {
  /** Of the key that it was started with. */
  readonly fingerprint: string
  readonly #given: string
  readonly #held = new Map<string, string>()
  private readonly rings = new WeakMap<Keyring, Ring>()
  private readonly folder: string

  constructor(dataDir: string, given: string) {
    this.folder = join(dataDir, FOLDER)
    this.fingerprint = keyFingerprint(given)
    this.#given = given
    this.#held.set(this.fingerprint, given)
  }

  /** A file that does not open is passed over: the other servers have that key too. */
  async load(): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 })
    for (const name of await readdir(this.folder)) {
      const key = unwrap(this.#given, PURPOSE, await readFile(join(this.folder, name), "utf8"))?.toString()
      if (key) this.#held.set(keyFingerprint(key), key)
    }
  }

  /** Resolves once the key would outlive a crash. */
  async hold(key: string): Promise<void> {
    const fingerprint = keyFingerprint(key)
    await writeAtomically(join(this.folder, fingerprint), wrap(this.#given, PURPOSE, Buffer.from(key)), 0o600)
    this.#held.set(fingerprint, key)
  }

  /** Removes the files of retired keys, and that of the key it was started with. One that awaits its commit stays. */
  async tidy(state: State): Promise<void> {
    for (const fingerprint of [...fingerprintsIn(state).slice(0, -1), this.fingerprint])
      await rm(join(this.folder, fingerprint), { force: true })
  }

  named(fingerprint: string): string | undefined {
    return this.#held.get(fingerprint)
  }

  keyFor(state: State): string | undefined {
    return this.named(fingerprintsIn(state).at(-1) ?? "")
  }

  /** Nothing while this server lacks the key that the state's keyring is wrapped in. */
  ringFor(state: State): Ring | undefined {
    const keyring = state.keyring.get(KEYRING)
    const key = this.keyFor(state)
    if (!keyring || key === undefined) return undefined
    const ring = this.rings.get(keyring) ?? Ring.unwrap(keyring.wrapped, key)
    if (ring) this.rings.set(keyring, ring)
    return ring
  }

  ringOrThrow(state: State): Ring {
    const ring = this.ringFor(state)
    if (!ring) throw new Error(KEY_AWAITED)
    return ring
  }
}
