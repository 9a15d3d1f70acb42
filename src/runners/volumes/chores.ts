import { setTimeout as sleep } from "node:timers/promises"
import * as Result from "effect/Result"
import { type Backoff, delayAfter } from "../../../domain/core/backoff.ts"
import type { Tagged } from "../../../domain/decider.ts"
import { messageOf } from "../../contract/thrown.ts"
import { BlobError } from "../../ports/blobs.ts"
import { LinkError } from "../../ports/link.ts"
import type { Submit } from "../../ports/submit.ts"
import { VaultOutage } from "../../ports/vault.ts"

const BACKOFF: Backoff = { firstMs: 250, maxMs: 5_000 }
const MAX_FAILURES = 4
const MAX_MESSAGE_CHARS = 1_000

/** Something that the log asks of this node. It can be done again from its beginning at any moment. */
export interface Chore {
  /** Another title under the same key calls this one off. */
  readonly title: string
  /** A chore that is done and still asked for at a later revision is done again. */
  readonly revision: number
  /** Gives the report of its success. */
  perform(signal: AbortSignal): Promise<Tagged>
  /** The report of its failure. Without one, it is tried for ever. */
  failure?(message: string): Tagged
  /** Each try disturbs a workload, so even another node's absence counts as a failure. */
  readonly isImpatient?: boolean
}

interface Slot {
  readonly chore: Chore
  readonly calledOff: AbortController
  isOver: boolean
}

/** Another node's absence is no failure of the chore: the planner decides how long to wait for it. */
const isAbsence = (error: unknown): boolean =>
  error instanceof VaultOutage ||
  (error instanceof LinkError && error.reason !== "Failed") ||
  (error instanceof BlobError && error.reason === "Unavailable")

/** Does and reports the chores that are wanted. Those with the same key never overlap. */
export class Chores {
  private readonly slots = new Map<string, Slot>()
  private readonly wanted = new Map<string, Chore>()

  constructor(
    private readonly submit: Submit["Service"],
    private readonly warn: (message: string) => void,
  ) {}

  want(chores: Iterable<readonly [key: string, chore: Chore]>): void {
    this.wanted.clear()
    for (const [key, chore] of chores) this.wanted.set(key, chore)
    for (const key of new Set([...this.slots.keys(), ...this.wanted.keys()])) this.tend(key)
  }

  private tend(key: string): void {
    const [slot, chore] = [this.slots.get(key), this.wanted.get(key)]
    if (slot && slot.chore.title !== chore?.title) slot.calledOff.abort()
    if (slot && (!slot.isOver || (!slot.calledOff.signal.aborted && slot.chore.revision === chore?.revision))) return
    this.slots.delete(key)
    if (!chore) return
    const next: Slot = { chore, calledOff: new AbortController(), isOver: false }
    this.slots.set(key, next)
    void this.seeThrough(chore, next.calledOff.signal).then(() => {
      next.isOver = true
      this.tend(key)
    })
  }

  private async seeThrough(chore: Chore, signal: AbortSignal): Promise<void> {
    let report: Tagged | undefined
    let failures = 0
    for (let tries = 1; !signal.aborted; tries++) {
      try {
        report ??= await chore.perform(signal)
      } catch (error) {
        if (signal.aborted) return
        const message = messageOf(error).slice(0, MAX_MESSAGE_CHARS).toWellFormed()
        if ((chore.isImpatient || !isAbsence(error)) && ++failures >= MAX_FAILURES) report = chore.failure?.(message)
        if (tries === MAX_FAILURES) this.warn(`Cannot ${chore.title}: ${message}`)
      }
      if (report && !signal.aborted && Result.isSuccess(await this.submit(report))) return
      await sleep(delayAfter(BACKOFF, tries), undefined, { signal }).catch(() => {})
    }
  }
}
