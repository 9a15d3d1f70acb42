import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto"

const CIPHER = "aes-256-gcm"
export const TAG_BYTES = 16
export const KEY_BYTES = 32
export const NONCE_BYTES = 12

export function encrypt(key: Uint8Array, nonce: Uint8Array, purpose: string, plain: Uint8Array): Buffer {
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(purpose))
  return Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()])
}

/** Nothing if the key or the purpose is another, or a byte has changed. */
export function decrypt(key: Uint8Array, nonce: Uint8Array, purpose: string, sealed: Buffer): Buffer | undefined {
  try {
    const decipher = createDecipheriv(CIPHER, key, nonce, { authTagLength: TAG_BYTES })
    decipher.setAAD(Buffer.from(purpose)).setAuthTag(sealed.subarray(-TAG_BYTES))
    return Buffer.concat([decipher.update(sealed.subarray(0, -TAG_BYTES)), decipher.final()])
  } catch {
    return undefined
  }
}

/** Encrypts under a cluster key, which is in base64. */
export function wrap(clusterKey: string, purpose: string, plain: Uint8Array): string {
  const nonce = randomBytes(NONCE_BYTES)
  return Buffer.concat([nonce, encrypt(Buffer.from(clusterKey, "base64"), nonce, purpose, plain)]).toString("base64url")
}

export function unwrap(clusterKey: string, purpose: string, wrapped: string): Buffer | undefined {
  const bytes = Buffer.from(wrapped, "base64url")
  const key = Buffer.from(clusterKey, "base64")
  return decrypt(key, bytes.subarray(0, NONCE_BYTES), purpose, bytes.subarray(NONCE_BYTES))
}
