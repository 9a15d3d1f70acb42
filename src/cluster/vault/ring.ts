import { createHmac, randomBytes } from "node:crypto"
import type { Ref } from "../../../domain/core/envelope.ts"
import { BOX_MARK, BOXES, mapTexts } from "../../../domain/keyring/model.ts"
import { decrypt, encrypt, KEY_BYTES, NONCE_BYTES, unwrap, wrap } from "./cipher.ts"

const DIGEST_BYTES = 16
const PURPOSE = "runelog keyring"

/** Whose value it is, from the kind of thing down to the field. A box opens under no other. */
export type Context = readonly string[]

export const secretContext = ({ namespace, name }: Ref, key: string): Context => ["secret", namespace, name, key]

const mac = (key: Uint8Array, label: readonly string[], content: string | Uint8Array): Buffer =>
  createHmac("sha512", key).update(JSON.stringify(label)).update(content).digest()

/** A digest belongs to one value, so the key and nonce that come of it never meet a second one. */
function dataKeyOf(key: Uint8Array, digest: Uint8Array): [key: Buffer, nonce: Buffer] {
  const material = mac(key, ["data key"], digest)
  return [material.subarray(0, KEY_BYTES), material.subarray(KEY_BYTES, KEY_BYTES + NONCE_BYTES)]
}

/** The keyring, unwrapped. A box is the mark, its version, and the keyed digest followed by the ciphertext. */
export class Ring {
  /** One key after another, version 1 first. Private at run time too, so that no dump of an object prints it. */
  readonly #keys: Buffer

  private constructor(keys: Buffer) {
    this.#keys = keys
  }

  static create(): Ring {
    return new Ring(randomBytes(KEY_BYTES))
  }

  static unwrap(wrapped: string, clusterKey: string): Ring | undefined {
    const keys = unwrap(clusterKey, PURPOSE, wrapped)
    return keys && new Ring(keys)
  }

  get version(): number {
    return this.#keys.length / KEY_BYTES
  }

  wrap(clusterKey: string): string {
    return wrap(clusterKey, PURPOSE, this.#keys)
  }

  withNewVersion(): Ring {
    return new Ring(Buffer.concat([this.#keys, randomBytes(KEY_BYTES)]))
  }

  /** Equal values in one context give equal boxes. `stored` is kept if it holds this value under an earlier version. */
  seal(value: string | Uint8Array, context: Context, stored?: string): string {
    const plain = Buffer.from(value)
    const prefix = `${BOX_MARK}${this.version}.`
    if (stored !== undefined && !stored.startsWith(prefix) && this.open(stored, context)?.equals(plain)) return stored
    const key = this.keyOf(this.version)
    const digest = mac(key, ["digest", ...context], plain).subarray(0, DIGEST_BYTES)
    const body = encrypt(...dataKeyOf(key, digest), JSON.stringify(context), plain)
    return prefix + Buffer.concat([digest, body]).toString("base64url")
  }

  open(box: string, context: Context): Buffer | undefined {
    const [version, text = ""] = box.slice(BOX_MARK.length).split(".")
    const key = this.keyOf(Number(version))
    if (!box.startsWith(BOX_MARK) || key.length === 0) return undefined
    const bytes = Buffer.from(text, "base64url")
    const dataKey = dataKeyOf(key, bytes.subarray(0, DIGEST_BYTES))
    return decrypt(...dataKey, JSON.stringify(context), bytes.subarray(DIGEST_BYTES))
  }

  /** A copy with its text in place of each box. It throws if one does not open. */
  openAll<Value>(value: Value, context: Context): Value {
    const opened = (box: string): string => {
      const plain = this.open(box, context)
      if (!plain) throw new Error(`A sealed value of ${context.join(" ")} cannot be opened.`)
      return String(plain)
    }
    return mapTexts(value, (text) => text.replace(BOXES, opened))
  }

  /** A keyed digest that is the same on every server, and after any rotation. */
  digest(purpose: string, content: string | Uint8Array): string {
    return mac(this.keyOf(1), ["lasting", purpose], content).subarray(0, KEY_BYTES).toString("base64url")
  }

  private keyOf(version: number): Buffer {
    return this.#keys.subarray((version - 1) * KEY_BYTES, version * KEY_BYTES)
  }
}
