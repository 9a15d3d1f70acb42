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

/** The thumbprint with which an edge node answers ACME challenges for a host. */
export const ServedThumbprint: Method<string, string | undefined> = { name: "edge-thumbprint", callers: "servers" }
