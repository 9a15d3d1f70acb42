import { createHash, createPublicKey, generateKeyPairSync } from "node:crypto"

/** A new P-256 private key, in PEM like every key and certificate here. */
export const generateKey = (): string =>
  generateKeyPairSync("ec", {
    namedCurve: "P-256",
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
    publicKeyEncoding: { type: "spki", format: "pem" },
  }).privateKey

export const publicKeyOf = (key: string): string =>
  createPublicKey(key).export({ type: "spki", format: "pem" }).toString()

/** Takes a public key, a private key or a certificate. NATS pins keys by the same digest. */
export const keyPinOf = (publicKey: string): string =>
  createHash("sha256")
    .update(createPublicKey(publicKey).export({ type: "spki", format: "der" }))
    .digest("hex")
