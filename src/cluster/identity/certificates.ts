import "reflect-metadata"
import { createPrivateKey } from "node:crypto"
import { isIP } from "node:net"
import * as x509 from "@peculiar/x509"
import ipaddr from "ipaddr.js"
import type { CertifiedKey } from "../../contract/join.ts"
import { generateKey, publicKeyOf } from "./keys.ts"

const DAY_MS = 24 * 60 * 60 * 1000
const DEFAULT_LIFETIME_MS = 90 * DAY_MS
const CA_LIFETIME_MS = 100 * 365 * DAY_MS
/** A node whose clock is behind must still accept a new certificate. */
const BACKDATE_MS = DAY_MS
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }

export interface Validity {
  readonly now?: number | undefined
  readonly lifetimeMs?: number | undefined
}

interface Subject {
  readonly id: string
  readonly publicKey: string
  /** The addresses and names it may serve. Without any, the certificate is good only for a client. */
  readonly hosts: readonly string[]
}

const sign = async (
  issuer: { readonly name: string; readonly key: string },
  subject: { readonly name: string; readonly publicKey: string },
  extensions: readonly x509.Extension[],
  { now = Date.now(), lifetimeMs = DEFAULT_LIFETIME_MS }: Validity,
): Promise<string> => {
  const pkcs8 = new Uint8Array(createPrivateKey(issuer.key).export({ type: "pkcs8", format: "der" }))
  const publicKey = new x509.PublicKey(subject.publicKey)
  const certificate = await x509.X509CertificateGenerator.create({
    issuer: issuer.name,
    subject: subject.name,
    publicKey,
    notBefore: new Date(now - BACKDATE_MS),
    notAfter: new Date(now + lifetimeMs),
    signingKey: await crypto.subtle.importKey("pkcs8", pkcs8, ALGORITHM, false, ["sign"]),
    signingAlgorithm: ALGORITHM,
    extensions: [
      ...extensions,
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(new x509.PublicKey(publicKeyOf(issuer.key))),
    ],
  })
  return `${certificate.toString("pem")}\n`
}

export const createCa = async (title: string, now?: number): Promise<CertifiedKey> => {
  const key = generateKey()
  const name = `CN=${title}`
  const extensions = [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]
  const validity = { now, lifetimeMs: CA_LIFETIME_MS }
  return { key, certificate: await sign({ name, key }, { name, publicKey: publicKeyOf(key) }, extensions, validity) }
}

/** The certificate's subject, which is also the node's NATS user. */
export const subjectOf = (nodeId: string): string => `CN=${nodeId}`

const alternativeName = (host: string): x509.JsonGeneralName =>
  isIP(host) ? { type: "ip", value: ipaddr.parse(host).toNormalizedString() } : { type: "dns", value: host }

export const issue = (ca: CertifiedKey, { id, publicKey, hosts }: Subject, validity: Validity): Promise<string> => {
  const { clientAuth, serverAuth } = x509.ExtendedKeyUsage
  const serves = hosts.length > 0
  const extensions = [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension(serves ? [clientAuth, serverAuth] : [clientAuth]),
    ...(serves ? [new x509.SubjectAlternativeNameExtension([...new Set(hosts)].map(alternativeName))] : []),
  ]
  const issuer = { name: new x509.X509Certificate(ca.certificate).subject, key: ca.key }
  return sign(issuer, { name: subjectOf(id), publicKey }, extensions, validity)
}

/** A node asks about its one certificate many times a second, and parsing it takes a millisecond. */
let lastParsed: { readonly text: string; readonly certificate: x509.X509Certificate } | undefined

/** True after a third of the lifetime, and for a certificate that a wrong clock dated in the future. */
export const isDue = (text: string, now: number): boolean => {
  if (lastParsed?.text !== text) lastParsed = { text, certificate: new x509.X509Certificate(text) }
  const { notBefore, notAfter } = lastParsed.certificate
  const issuedAt = notBefore.getTime() + BACKDATE_MS
  return now < notBefore.getTime() || now >= issuedAt + (notAfter.getTime() - issuedAt) / 3
}
