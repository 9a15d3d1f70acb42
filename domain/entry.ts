import type { AccessEvent } from "./access/model.ts"
import type { AppEvent } from "./app/model.ts"
import type { ArchiveEvent } from "./archive/model.ts"
import type { ClusterEvent } from "./cluster/model.ts"
import type { ConfigEvent } from "./config/model.ts"
import type { Actor } from "./core/actor.ts"
import type { Moment, Target } from "./core/envelope.ts"
import type { Refusal } from "./core/refusal.ts"
import type { FunctionEvent } from "./function/model.ts"
import type { IngressEvent } from "./ingress/model.ts"
import type { InstanceEvent } from "./instance/model.ts"
import type { JobEvent } from "./job/model.ts"
import type { KeyringEvent } from "./keyring/model.ts"
import type { NamespaceEvent } from "./namespace/model.ts"
import type { NetworkEvent } from "./network/model.ts"
import type { NodeEvent } from "./node/model.ts"
import type { ObserveEvent } from "./observe/model.ts"
import type { PackageEvent } from "./package/model.ts"
import type { Impact, Once } from "./receipt/model.ts"
import type { RegistryEvent } from "./registry/model.ts"
import type { CastEvent, ReleaseEvent } from "./release/model.ts"
import type { RotationEvent } from "./rotation/model.ts"
import type { ServiceEvent } from "./service/model.ts"
import type { SessionEvent } from "./session/model.ts"
import type { StackEvent } from "./stack/model.ts"
import type { StorageClassEvent } from "./volume/class-model.ts"
import type { DiscardEvent, VolumeEvent } from "./volume/model.ts"
import type { SnapshotEvent } from "./volume/snapshot-model.ts"

export type Event = Readonly<
  | AccessEvent
  | AppEvent
  | ArchiveEvent
  | ClusterEvent
  | ConfigEvent
  | FunctionEvent
  | IngressEvent
  | InstanceEvent
  | JobEvent
  | KeyringEvent
  | ObserveEvent
  | RegistryEvent
  | PackageEvent
  | StorageClassEvent
  | VolumeEvent
  | DiscardEvent
  | SnapshotEvent
  | CastEvent
  | ReleaseEvent
  | RotationEvent
  | NamespaceEvent
  | NetworkEvent
  | NodeEvent
  | ServiceEvent
  | SessionEvent
  | StackEvent
>

/** A command and what came of it. The payload is in the events, so the command keeps only its type and target. */
export interface Entry extends Moment {
  readonly id: string
  readonly actor: Actor
  /** The index of the entry that led to this one. */
  readonly cause?: number
  readonly command: { readonly type: string } & Partial<Target>
  readonly outcome: "success" | "denied" | "error"
  readonly refusal?: Refusal
  readonly events: readonly Event[]
  /** What every replica needs to answer a repeat of the command. */
  readonly receipt?: { readonly once: Once; readonly impacts: readonly Impact[] }
}
