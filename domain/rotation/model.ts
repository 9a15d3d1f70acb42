import type { Data } from "../config/model.ts"
import { type Envelope, keyOf, type Ref } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { Table } from "../core/table.ts"
import type { Claim, RotationPolicy, SecretEngine, SecretsEngineSpec } from "./rotation-spec.ts"

/** Every namespace has a built-in engine of this name, unless it defines its own. */
export const BUILT_IN_ENGINE = "builtin"

export const PLUGIN_TIMEOUT_MS = 60_000

export interface SecretsEngine extends Envelope {
  readonly spec: SecretsEngineSpec
}

export type RotationEvent =
  | { type: "SecretsEngineCreated"; id: string; spec: SecretsEngineSpec }
  | { type: "SecretsEngineUpdated"; spec: SecretsEngineSpec }
  | { type: "InstanceReloaded"; id: string }
  | (Ref &
      (
        | { type: "SecretsEngineDeleted" }
        /** A new dynamic secret is at version 0, with no values, until it has been generated. */
        | { type: "SecretDefined"; id: string; labels: Labels; engine: SecretEngine; rotation?: RotationPolicy }
        | { type: "SecretEngineDropped" }
        | { type: "SecretRotationRequested" }
        | ({ type: "SecretRotationClaimed" } & Omit<Claim, "index">)
        | { type: "SecretRotated"; data: Data; renewAt?: number }
        | { type: "SecretRotationFailed"; message: string }
        | { type: "SecretActionFailed"; message: string }
        /** Its instances take the secret's new files as they run, and are then signalled. */
        | { type: "ServiceReloaded"; secret: string }
      ))

export const secretsengines = Table.empty({
  key: (engine: SecretsEngine) => keyOf(engine),
  indexes: { function: ({ namespace, spec }) => spec.function && keyOf({ namespace, name: spec.function }) },
})
