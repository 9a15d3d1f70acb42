import * as Schema from "effect/Schema"
import type { Envelope } from "../core/envelope.ts"
import { Labels, Name, Text } from "../core/fields.ts"
import { Table } from "../core/table.ts"

export const DEFAULT_NAMESPACE = "default"

export const NamespaceSpec = Schema.Struct({
  name: Name,
  description: Schema.optionalKey(Text),
  labels: Schema.optionalKey(Labels),
}).annotate({ unsupported: ["quota"] })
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
