import pLimit from "p-limit"
import type { ServerVerdict } from "../contract/history.ts"
import type { Link, Method } from "../ports/link.ts"
import type { Cancel, Time } from "../ports/time.ts"
import { whenApplied } from "./applied.ts"
import type { Archive } from "./archive.ts"
import type { Ledger } from "./ledger.ts"
import { Pace } from "./pace.ts"
import { chained, Fault, replay } from "./replay.ts"

/** What the asking server had at the end of a batch. */
export interface Claim {
  readonly index: number
  readonly chainHash: string
  readonly stateHash: string
}

type Verdict = Omit<ServerVerdict, "name">

/** A stream with one item, because a stream notices when the other server dies during the long wait. */
export const InspectHistory: Method<Claim, Verdict> = { name: "history-inspect", callers: "servers" }

const LAG_PATIENCE_MS = 5_000

/** Checks this server's chain, and that both its replay and its live state agree with the claim. */
async function inspect(archive: Archive, claim: Claim, pace: Pace, signal: AbortSignal): Promise<Verdict> {
  const { index, chainHash } = claim
  const { history, milestones, origin } = archive
  const edition = await milestones.load(origin)
  const runs = chained(edition, history.batches(origin.index + 1, index), index)
  await replay({ origin: edition.state, runs, saved: claim }, pace, () => signal.aborted)
  for await (const last of history.batches(index, index))
    if (last.hash !== chainHash) throw new Fault({ index, message: `Its log up to entry ${index} is another log.` })
  return { verdict: "sound", first: origin.index + 1 }
}

export function serveInspections(
  archive: Archive,
  ledger: Ledger,
  link: Link["Service"],
  time: Time["Service"],
): Cancel {
  const oneAtATime = pLimit(1)

  async function* verdictOn(claim: Claim, signal: AbortSignal): AsyncGenerator<Verdict> {
    const { index } = claim
    await new Promise<void>((resolve) => whenApplied(ledger, time, index, LAG_PATIENCE_MS, resolve))
    const { completeThrough } = archive.history
    if (completeThrough < index || ledger.edition.state.index < index || archive.origin.index > index) {
      yield { verdict: "unchecked", message: `It has entries ${archive.origin.index + 1} to ${completeThrough}.` }
    } else if ((ledger.stateHashAt(index) ?? claim.stateHash) !== claim.stateHash) {
      yield { verdict: "faulty", index, message: `Its state at entry ${index} differs from the asking server's.` }
    } else {
      yield await oneAtATime(() => inspect(archive, claim, new Pace(time), signal)).catch(
        (error: Error): Verdict => ({
          verdict: "faulty",
          index: error instanceof Fault ? error.index : undefined,
          message: error.message,
        }),
      )
    }
  }

  return link.provide(InspectHistory, (claim, _, signal) => archive.untrimmed(() => verdictOn(claim, signal)))
}
