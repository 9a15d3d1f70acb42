import * as Schema from "effect/Schema"
import type { Envelope } from "../core/envelope.ts"
import { Name } from "../core/fields.ts"
import { Table } from "../core/table.ts"
import { RegistryAuth } from "./auth-spec.ts"
import { HostPattern } from "./host-spec.ts"

/** Credentials for the hosts that `registry` covers. Without `auth`, pulls from them are anonymous. */
export const RegistrySpec = Schema.Struct({ name: Name, registry: HostPattern, auth: Schema.optionalKey(RegistryAuth) })
export type RegistrySpec = typeof RegistrySpec.Type

export interface Registry extends Envelope {
  readonly spec: RegistrySpec
}

export type RegistryEvent =
  | { type: "RegistryCreated"; id: string; spec: RegistrySpec }
  | { type: "RegistryUpdated"; spec: RegistrySpec }
  | { type: "RegistryDeleted"; name: string }

export const registries = Table.empty<Registry>({ key: ({ name }) => name })
