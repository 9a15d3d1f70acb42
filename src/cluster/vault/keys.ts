import { KEYRING, type Keyring } from "../../../domain/keyring/model.ts"
import type { State } from "../../../domain/state.ts"
import { keyFingerprint } from "../identity/index.ts"
import { Ring } from "./ring.ts"

export const KEY_AWAITED = "This server is still fetching the new cluster key from the others."

/** The cluster keys that a server holds. */
export class ClusterKeys {
  readonly #held = new Map<string, string>()
  private readonly rings = new WeakMap<Keyring, Ring>()

  constructor(given: string) {
    this.#held.set(keyFingerprint(given), given)
  }

  keyFor(state: State): string | undefined {
    return this.#held.get(state.keyring.get(KEYRING)?.fingerprints.at(-1) ?? "")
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
}
