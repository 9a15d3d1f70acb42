import { randomBytes, scrypt } from "node:crypto"
import * as Schema from "effect/Schema"
import { rule } from "../../../domain/core/fields.ts"
import { ClusterKey } from "../../contract/join.ts"
import { KEY_BYTES } from "./cipher.ts"

/** 128 MiB, and a few tenths of a second off the event loop. */
const SCRYPT = { N: 2 ** 17, r: 8, p: 1, maxmem: 2 ** 28 }
const MIN_PASSPHRASE_LENGTH = 12

/** What a cluster key is made from. With neither field, it is made from nothing but chance. */
export const KeyMaterial = Schema.Struct({
  key: Schema.optionalKey(ClusterKey),
  passphrase: Schema.optionalKey(
    Schema.String.check(
      Schema.isMinLength(MIN_PASSPHRASE_LENGTH, { message: `must have at least ${MIN_PASSPHRASE_LENGTH} characters` }),
    ),
  ),
}).check(rule((given: object) => Object.keys(given).length < 2, "must have a key or a passphrase, not both"))
export type KeyMaterial = typeof KeyMaterial.Type

/** The cluster's id is the salt, since every server and every backup has it. */
export async function keyFrom({ key, passphrase }: KeyMaterial, clusterId: string): Promise<string> {
  if (passphrase === undefined) return key ?? randomBytes(KEY_BYTES).toString("base64")
  return new Promise((resolve, reject) =>
    scrypt(passphrase.normalize("NFKC"), `runelog ${clusterId}`, KEY_BYTES, SCRYPT, (error, bytes) =>
      error ? reject(error) : resolve(bytes.toString("base64")),
    ),
  )
}
