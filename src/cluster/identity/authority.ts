import { createHash, randomBytes } from "node:crypto"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { Authority } from "../../contract/join.ts"
import { NodeError } from "../../ports/node-error.ts"
import { decrypt, encrypt, KEY_BYTES, NONCE_BYTES, TAG_BYTES } from "../vault/cipher.ts"
import { createCa } from "./certificates.ts"

const SEAL_FORMAT = "v1"
const PURPOSE = "runelog authority"

export const createAuthority = async (now?: number): Promise<Authority> => ({
  clusterCa: await createCa("Runelog cluster CA", now),
  routeCa: await createCa("Runelog route CA", now),
  clusterKey: randomBytes(KEY_BYTES).toString("base64"),
})

/** With the present key, if it is one that keeps a key at all. */
export const withKey = (authority: Authority, present: string | undefined): Authority =>
  authority.clusterKey && present ? { ...authority, clusterKey: present } : authority

const bytesOf = (clusterKey: string): Buffer => Buffer.from(clusterKey, "base64")

/** Names a cluster key, given in base64, without revealing it. */
export const keyFingerprint = (clusterKey: string): string =>
  createHash("sha256").update("runelog cluster key").update(bytesOf(clusterKey)).digest("hex").slice(0, 16)

/** One line that only the cluster key opens, and that says which key that is. */
export const sealAuthority = (authority: Authority, clusterKey: string): string => {
  const nonce = randomBytes(NONCE_BYTES)
  const sealed = encrypt(bytesOf(clusterKey), nonce, PURPOSE, Buffer.from(JSON.stringify(authority)))
  const [body, tag] = [sealed.subarray(0, -TAG_BYTES), sealed.subarray(-TAG_BYTES)]
  const parts = [nonce, body, tag].map((part) => part.toString("base64url"))
  return [SEAL_FORMAT, keyFingerprint(clusterKey), ...parts].join(".")
}

export const openAuthority = (sealed: string, clusterKey: string): Result.Result<Authority, NodeError> => {
  const [format, needed, ...parts] = sealed.split(".")
  const [nonce, body, tag] = parts.map((part) => Buffer.from(part, "base64url"))
  const damaged = new NodeError({
    message: "The backup's certificate authority is damaged or in a newer format. Use another backup or a newer rune.",
  })
  if (format !== SEAL_FORMAT || !nonce || !body || tag?.length !== TAG_BYTES) return Result.fail(damaged)

  const given = keyFingerprint(clusterKey)
  if (given !== needed) {
    const message = `The backup needs the cluster key with fingerprint ${needed}, and this key's is ${given}. \`rune cluster key export\` prints a cluster's present key, and a backup needs that of its own day.`
    return Result.fail(new NodeError({ message }))
  }
  const json = decrypt(bytesOf(clusterKey), nonce, PURPOSE, Buffer.concat([body, tag]))?.toString()
  return Result.mapError(Schema.decodeUnknownResult(Schema.fromJsonString(Authority))(json), () => damaged)
}
