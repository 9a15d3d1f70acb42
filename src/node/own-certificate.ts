import { X509Certificate } from "node:crypto"
import { readFile } from "node:fs/promises"
import { createSecureContext, type SecureContext } from "node:tls"
import * as Effect from "effect/Effect"
import type { NodeError } from "../ports/node-error.ts"
import { attempt, fail } from "./failure.ts"
import type { NodeOptions } from "./options.ts"

/** The context for the name that a client asks for, unless it is to get the cluster's certificate. */
export type ContextFor = (name: string) => SecureContext | undefined

export const loadOwnCertificate = Effect.fnUntraced(function* ({
  ownCertificate,
  apiNames,
}: NodeOptions): Effect.fn.Return<ContextFor, NodeError> {
  if (!ownCertificate) return () => undefined
  const { certFile, keyFile } = ownCertificate
  const { certificate, context } = yield* attempt(`use ${certFile} with ${keyFile}`, async () => {
    const [cert, key] = await Promise.all([readFile(certFile), readFile(keyFile)])
    return { certificate: new X509Certificate(cert), context: createSecureContext({ cert, key }) }
  })
  const covers = (name: string): boolean => !name.includes("\u0000") && certificate.checkHost(name) !== undefined
  const pinned = apiNames.find(covers)
  if (pinned)
    return yield* fail(
      `${certFile} covers ${pinned}, where clients expect the cluster's certificate. Drop that API name.`,
    )
  return (name) => (covers(name) ? context : undefined)
})
