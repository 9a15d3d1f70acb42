import * as Schema from "effect/Schema"
import type { Envelope } from "../core/envelope.ts"
import { Labels, Name, Natural, Text } from "../core/fields.ts"
import { Table } from "../core/table.ts"

export const DEFAULT_NAMESPACE = "default"

/** `cpu` is in millicores and `memory` and `storage` in bytes. Zero, like leaving one out, sets no limit. */
const Quota = Schema.Struct({
  cpu: Schema.optionalKey(Natural),
  memory: Schema.optionalKey(Natural),
  services: Schema.optionalKey(Natural),
  jobs: Schema.optionalKey(Natural),
  instances: Schema.optionalKey(Natural),
  storage: Schema.optionalKey(Natural),
})
export type Quota = typeof Quota.Type

export const NamespaceSpec = Schema.Struct({
  name: Name,
  description: Schema.optionalKey(Text),
  labels: Schema.optionalKey(Labels),
  quota: Schema.optionalKey(Quota),
})
export type NamespaceSpec = typeof NamespaceSpec.Type

export interface Namespace extends Envelope {
  readonly spec: NamespaceSpec
}

export type NamespaceEvent =
  | { type: "NamespaceCreated"; id: string; spec: NamespaceSpec }
  | { type: "NamespaceUpdated"; spec: NamespaceSpec }
  | { type: "NamespaceDeletionRequested"; name: string }
  | { type: "NamespaceDeleted"; name: string }

export const namespaces = Table.empty<Namespace>({ key: (namespace) => namespace.name })
