import { createPrivateKey, X509Certificate } from "node:crypto"
import { createSecureContext } from "node:tls"
import * as Result from "effect/Result"

const parsed = <Value>(parse: () => Value): Value | undefined => Result.getOrUndefined(Result.try(parse))

/** Why a certificate and key cannot be served. No fault repeats what is in them. */
export function faultOfPair(cert: string, key: string): string | undefined {
  const [leaf, privateKey] = [parsed(() => new X509Certificate(cert)), parsed(() => createPrivateKey(key))]
  if (!leaf) return "tls.crt is not a certificate in PEM"
  if (!privateKey) return "tls.key is not a private key in PEM without a passphrase"
  if (!leaf.checkPrivateKey(privateKey)) return "tls.key is not the key of the first certificate in tls.crt"
  return parsed(() => createSecureContext({ cert, key })) ? undefined : "tls.crt has a broken chain, or too weak a key"
}

export function faultOfAuthority(ca: string): string | undefined {
  const blocks = ca.split(/(?=-----BEGIN CERTIFICATE-----)/).filter((block) => block.startsWith("-----"))
  const isSound = blocks.length > 0 && blocks.every((block) => parsed(() => new X509Certificate(block)))
  return isSound ? undefined : "ca.crt is not a list of certificates in PEM"
}
