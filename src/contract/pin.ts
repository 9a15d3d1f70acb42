import { createHash, X509Certificate } from "node:crypto"
import { isIP } from "node:net"
import { connect, type DetailedPeerCertificate } from "node:tls"
import * as Data from "effect/Data"
import * as Result from "effect/Result"
import { hostOf } from "./address.ts"

export class PinError extends Data.TaggedError("PinError")<{
  readonly reason: "Unreachable" | "Mismatch"
  readonly message: string
}> {}

const MAX_CHAIN_LENGTH = 8

/** SHA-256 of the certificate, in hex. */
export const caFingerprintOf = (certificate: string | Uint8Array): string =>
  createHash("sha256").update(new X509Certificate(certificate).raw).digest("hex")

const findInChain = (leaf: DetailedPeerCertificate, fingerprint: string): string | undefined => {
  let link: DetailedPeerCertificate | undefined = leaf
  for (let depth = 0; link?.raw && depth < MAX_CHAIN_LENGTH; depth++, link = link.issuerCertificate) {
    if (caFingerprintOf(link.raw) === fingerprint) return new X509Certificate(link.raw).toString()
  }
  return undefined
}

/**
 * Takes the CA with this fingerprint from the chain that an `https` server shows, and sends nothing. Anyone can show
 * a CA: the server is proven only by a later connection that trusts this CA alone.
 */
export const fetchPinnedCa = (
  url: string,
  caFingerprint: string,
  timeoutMs = 5000,
): Promise<Result.Result<string, PinError>> =>
  new Promise((resolve) => {
    const fail = (reason: PinError["reason"], message: string): void =>
      resolve(Result.fail(new PinError({ reason, message })))
    if (!URL.canParse(url)) return fail("Unreachable", `${url} is not a URL`)

    const target = new URL(url)
    const host = hostOf(target)
    const port = Number(target.port || 443)
    const socket = connect({ host, port, servername: isIP(host) ? undefined : host, rejectUnauthorized: false })
    const timer = setTimeout(() => socket.destroy(new Error("timed out")), timeoutMs)
    socket.on("close", () => clearTimeout(timer))
    socket.on("error", (error) => fail("Unreachable", `${url} cannot be reached: ${error.message.trim()}`))
    socket.on("secureConnect", () => {
      const ca = findInChain(socket.getPeerCertificate(true), caFingerprint)
      socket.destroy()
      if (ca) resolve(Result.succeed(ca))
      else fail("Mismatch", `${url} is not the cluster that issued this credential: its CA has another fingerprint`)
    })
  })
