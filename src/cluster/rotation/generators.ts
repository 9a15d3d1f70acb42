import { generateKeyPair, randomBytes, randomInt } from "node:crypto"
import { promisify } from "node:util"
import { parseDuration } from "../../../domain/core/duration.ts"
import type { Recipe } from "../../../domain/rotation/generator-spec.ts"
import type { CertifiedKey } from "../../contract/join.ts"
import { createCa, issue } from "../identity/certificates.ts"
import { generateKey, publicKeyOf } from "../identity/keys.ts"

const LETTERS_AND_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
/** Those that need no quoting in a URL. */
const SYMBOLS = "-._~"

export type Values = Readonly<Record<string, string | Uint8Array>>

export interface Generated {
  readonly values: Values
  readonly renewAt?: number
}

interface Occasion {
  readonly secretName: string
  readonly now: number
  /** The values of another secret of the namespace. */
  readonly open: (name: string) => Values
}

const newKeyPair = promisify(generateKeyPair)

const KEY_PAIRS = {
  ed25519: () => newKeyPair("ed25519", {}),
  ecdsa: () => newKeyPair("ec", { namedCurve: "P-256" }),
  rsa: () => newKeyPair("rsa", { modulusLength: 3_072 }),
}

function password(length: number, hasSymbols: boolean): string {
  const alphabet = LETTERS_AND_DIGITS + (hasSymbols ? SYMBOLS : "")
  const text = Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join("")
  return hasSymbols && ![...SYMBOLS].some((symbol) => text.includes(symbol)) ? password(length, hasSymbols) : text
}

function issuerIn(name: string, { "tls.crt": certificate, "tls.key": key }: Values): CertifiedKey {
  if (!certificate || !key) throw new Error(`The issuer, secret "${name}", has no tls.crt and tls.key.`)
  return { certificate: String(certificate), key: String(key) }
}

/** Without an issuer, it gets an authority of its own, whose key is thrown away. */
async function certificate(
  recipe: Recipe & { role: "certificate" },
  { secretName, now, open }: Occasion,
): Promise<Generated> {
  const { hosts, issuer, commonName = hosts[0]?.slice(0, 64) ?? secretName } = recipe
  const ca = issuer ? issuerIn(issuer, open(issuer)) : await createCa(`Issuer of ${secretName}`.slice(0, 64), now)
  const [key, lifetimeMs] = [generateKey(), parseDuration(recipe.validFor) ?? 0]
  const signed = await issue(ca, { id: commonName, publicKey: publicKeyOf(key), hosts }, { now, lifetimeMs }).catch(
    () => {
      throw new Error(`The issuer, secret "${issuer}", must hold a certificate and its ECDSA P-256 key, in PEM.`)
    },
  )
  return {
    values: { "tls.crt": signed, "tls.key": key, "ca.crt": ca.certificate },
    renewAt: now + Math.round((2 * lifetimeMs) / 3),
  }
}

export async function generate(recipe: Recipe, occasion: Occasion): Promise<Generated> {
  switch (recipe.role) {
    case "password":
      return { values: { [recipe.key]: password(recipe.length, recipe.symbols) } }
    case "key": {
      const bytes = randomBytes(recipe.bytes)
      return { values: { [recipe.key]: recipe.encoding === "raw" ? bytes : bytes.toString(recipe.encoding) } }
    }
    case "keypair": {
      const pair = await KEY_PAIRS[recipe.algorithm]()
      const privateKey = pair.privateKey.export({ type: "pkcs8", format: "pem" })
      return { values: { privateKey, publicKey: pair.publicKey.export({ type: "spki", format: "pem" }) } }
    }
    case "ca": {
      const ca = await createCa(recipe.commonName ?? occasion.secretName, occasion.now)
      return { values: { "tls.crt": ca.certificate, "tls.key": ca.key } }
    }
    case "certificate":
      return certificate(recipe, occasion)
  }
}
