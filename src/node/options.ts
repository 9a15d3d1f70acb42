import type { Labels } from "../../domain/core/fields.ts"

export interface Endpoint {
  readonly host: string
  readonly port: number
}

export interface NodeOptions {
  readonly mode: "dev" | "server" | "agent"
  readonly dataDir: string
  readonly name?: string
  readonly advertise?: string
  /** Under `dev` the first is the only listener. On a server they add to the advertised one. */
  readonly api: readonly Endpoint[]
  readonly apiNames: readonly string[]
  readonly labels: Labels
  readonly joinTokenFile?: string
  readonly serviceCidr?: string
  readonly certificateLifetimeMs?: number
}
