import type { Run, Stack, Stage } from "../../domain/stack/model.ts"
import type { Report } from "../../domain/stack/report-spec.ts"
import type { Method } from "./link.ts"

export interface Holding {
  readonly key: string
  readonly lease: string
}

export interface Filled {
  readonly value: string
  readonly isSecret: boolean
}

/** All that the holder of a lease needs for its run, with the secrets opened. */
export interface Briefing
  extends Pick<Run, "stage" | "purpose" | "root" | "lock" | "plan">,
    Pick<Stack, "state" | "adopted"> {
  /** Encrypts this stack's state and plans, and no other's. */
  readonly passphrase: string
  readonly variables: Readonly<Record<string, Filled>>
  readonly env: Readonly<Record<string, Filled>>
  /** Each value that was taken from a secret. */
  readonly secrets: readonly string[]
  /** Why a variable could not be filled in. */
  readonly fault?: string
}

/** What a report has led to. After `Released` it was taken and ended the lease. After `Fenced` it was not taken. */
export type Standing = Stage | "Released" | "Fenced"

/** It answers `null` once the lease has passed on. */
export const OpenStack: Method<Holding, Briefing | null> = { name: "stack-open", callers: "nodes" }

export const TellStack: Method<Holding & { readonly report: Report }, Standing> = {
  name: "stack-tell",
  callers: "nodes",
}
