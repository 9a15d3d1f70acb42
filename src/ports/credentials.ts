import type { Method } from "./link.ts"

/** The PEM texts of a TLS secret, or of a certificate from ACME. */
export interface Credential {
  readonly version: string
  readonly cert?: string
  readonly key?: string
  readonly ca?: string
}

/** An edge node asks a server for a credential that the routing table names. */
export const OpenCredential: Method<string, Credential | undefined> = { name: "edge-credential", callers: "nodes" }

/** Whether an edge node answers the ACME challenge with this token. */
export const AnswersChallenge: Method<string, boolean> = { name: "edge-challenge", callers: "servers" }
