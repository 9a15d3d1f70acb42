import { censored } from "../../domain/access/censor.ts"
import type { Right } from "../../domain/access/model.ts"
import { denial, right } from "../../domain/access/rights.ts"
import type { Actor } from "../../domain/core/actor.ts"
import type { Target } from "../../domain/core/envelope.ts"
import { type Account, subjectFinder } from "../../domain/history/account.ts"
import { ALL_KINDS, kindNamed } from "../../domain/kinds.ts"
import type { State } from "../../domain/state.ts"

/** How much of the past someone may read. The rights are those of `state`, which is today's. */
export class Sight {
  private readonly seesAll: boolean
  private readonly known = new Map<string, boolean>()

  constructor(
    private readonly state: State,
    private readonly actor: Actor,
  ) {
    this.seesAll = ALL_KINDS.every(({ name }) => this.sees({ kind: name, namespace: "" }))
  }

  /** What is of no known kind, such as the cluster key, needs only the right to the log. */
  sees({ kind, namespace }: Omit<Target, "name">): boolean {
    const key = `${kind} ${namespace}`
    const rights = (): Right[] =>
      ["audit", kindNamed(kind)?.plural ?? "audit"].map((resource) => right("list", resource, namespace))
    const isSeen = this.known.get(key) ?? denial(this.state, this.actor, rights()) === undefined
    this.known.set(key, isSeen)
    return isSeen
  }

  /** The part of an entry that may be shown, if any may. */
  of(account: Account): Account | undefined {
    const entry = { ...account.entry, events: censored(this.state, this.actor, account.entry.events) }
    if (this.seesAll) return { ...account, entry }
    const { type, kind, namespace = "" } = entry.command
    const seesTarget = kind !== undefined && this.sees({ kind, namespace })
    const touches = account.touches.filter((touch) => this.sees(touch))
    const isAboutCluster = account.touches.length === 0 && this.sees({ kind: "", namespace: "" })
    if (touches.length === 0 && !isAboutCluster) return undefined
    const subjectOf = subjectFinder(account.touches)
    const events = entry.events.filter((event) => {
      const subject = subjectOf(event)
      return subject ? this.sees(subject) : touches.length === account.touches.length
    })
    const command = seesTarget ? entry.command : { type }
    return { ...account, touches, entry: { ...entry, command, events } }
  }
}
