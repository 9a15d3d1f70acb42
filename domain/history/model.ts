import type { Actor } from "../core/actor.ts"
import type { Target } from "../core/envelope.ts"

export type EntryOutcome = "success" | "denied" | "error"

/** One incarnation of a resource. The id is empty where a command only named it. */
export interface Subject extends Target {
  readonly id: string
  readonly owner?: { readonly kind: string; readonly name: string }
}

export const ACTIONS = ["created", "updated", "deleted", "named"] as const

/** What an entry did to a resource. It only `named` the target of a command that changed nothing. */
export interface Touch extends Subject {
  readonly action: (typeof ACTIONS)[number]
  readonly generation: number
}

/** Which entries to find. Every part that is given must match. */
export interface Filter {
  readonly kind?: string
  readonly namespace?: string
  readonly name?: string
  /** Leave out what only happened to the resources that it owns. */
  readonly withoutOwned?: boolean
  /** A node goes by its name. */
  readonly actor?: Actor
  /** Of the command, or of one of its events. */
  readonly type?: string
  readonly outcome?: EntryOutcome
}

/** One field's change. A side is absent where the field is. */
export interface FieldChange {
  readonly path: readonly string[]
  readonly before?: unknown
  readonly after?: unknown
}

export interface Difference extends Target {
  readonly action: "created" | "updated" | "deleted"
  readonly fields: readonly FieldChange[]
}

export interface AuditEvent {
  readonly id: string
  readonly timestamp: string
  readonly actor: string
  readonly action: string
  readonly resource: string
  readonly resourceRef?: string
  readonly namespace?: string
  readonly outcome: EntryOutcome
  readonly message?: string
  readonly metadata: Readonly<Record<string, string>>
}

/** Something that happened to a resource, `count` times in a row. `seq` is the index of the last time. */
export interface ResourceEvent {
  readonly id: string
  readonly seq: number
  readonly namespace?: string
  readonly kind: string
  readonly name: string
  readonly uid?: string
  readonly level: "INFO" | "WARN" | "ERR"
  readonly reason: string
  readonly message: string
  readonly firstSeen: string
  readonly lastSeen: string
  readonly count: number
}

/** Why a resource is as it is: from the latest news of it, back to a person or a fault. */
export interface Story {
  readonly subject: Target
  readonly standing: string
  readonly steps: readonly {
    readonly index: number
    readonly time: string
    readonly actor: Actor
    readonly text: string
  }[]
  /** Why the trail ends before its beginning, if it does. */
  readonly cutShort?: string
}
