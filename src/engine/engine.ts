import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { RaiseDivergenceAlarm } from "../../domain/node/decide.ts"
import { nodeIdOfMember } from "../../domain/node/model.ts"
import { type Raft, type Status, startRaft } from "../../raft/index.ts"
import { messageOf } from "../contract/thrown.ts"
import { RaftStore, RaftTransport } from "../ports/consensus.ts"
import { Entropy } from "../ports/entropy.ts"
import { Beat, Heartbeat } from "../ports/heartbeat.ts"
import { HistoryStore } from "../ports/history.ts"
import { Link } from "../ports/link.ts"
import { NodeError } from "../ports/node-error.ts"
import type { Replica } from "../ports/replica.ts"
import { type Cancel, Time } from "../ports/time.ts"
import { Archive, type ArchiveOptions } from "./archive.ts"
import { startBackfill } from "./backfill.ts"
import type { History } from "./history.ts"
import { serveInspections } from "./inspection.ts"
import { braceFor, Leadership } from "./leadership.ts"
import { Ledger } from "./ledger.ts"
import { DEFAULT_SNAPSHOT_AFTER_BYTES, Machine } from "./machine.ts"
import { Past } from "./past.ts"
import { Presence } from "./presence.ts"
import { Proposals } from "./proposals.ts"
import { PATIENCE_MS, Router } from "./router.ts"
import { NO_LEADER } from "./unanswered.ts"

type ReplicaService = Replica["Service"]

export class Engine extends Context.Service<
  Engine,
  ReplicaService & {
    readonly ledger: Ledger
    readonly history: History
    readonly archive: Archive
    readonly past: Past
    readonly presence: Presence
    /** To be awaited before one piece of work on this many bytes of commands. */
    braceFor(bytes: number): Promise<void>
  }
>()("runelog/Engine") {}

export interface EngineOptions {
  readonly memberId: string
  readonly snapshotAfterBytes?: number
  readonly history?: ArchiveOptions
  /** The disk failed. The engine acknowledges nothing more, and the node must stop. */
  readonly onFailure: (error: unknown) => void
}

type Needs = Scope.Scope | Time | Entropy | RaftStore | RaftTransport | HistoryStore | Link

const isBeat = Schema.is(Beat)

/** Joins the pipeline to Raft: decide against the tip, propose, fold, publish. */
export const startEngine = Effect.fnUntraced(function* (
  options: EngineOptions,
): Effect.fn.Return<Engine["Service"], NodeError, Needs> {
  const { memberId: id, snapshotAfterBytes = DEFAULT_SNAPSHOT_AFTER_BYTES, onFailure } = options
  const [time, entropy, link] = [yield* Time, yield* Entropy, yield* Link]
  const [store, transport] = [yield* RaftStore, yield* RaftTransport]
  const ledger = new Ledger()
  const shelved = yield* HistoryStore
  const archive = yield* Effect.tryPromise({
    try: () => Archive.open(shelved, ledger, time, onFailure, options.history),
    catch: (error) => new NodeError({ message: `Cannot load the history. ${messageOf(error)}` }),
  })
  archive.follow()
  const { history } = archive
  const past = new Past(archive, time)
  const proposals = new Proposals()
  const presence = new Presence(time)
  const machine = new Machine(ledger, history, proposals, snapshotAfterBytes)
  const router = new Router(link, time)
  let leadership: Leadership | undefined
  let following: string | undefined
  let cancelAbandon: Cancel | undefined

  function resign(): void {
    if (!leadership) return
    const { term } = leadership
    router.follow(undefined)
    for (const undecided of leadership.end()) undecided.answer(NO_LEADER)
    leadership = undefined
    cancelAbandon = time.after(PATIENCE_MS, () => proposals.abandon(term))
  }

  function changed({ leading, leader, term }: Status): void {
    if (!leading || leadership?.term !== term) resign()
    if (leading && !leadership) {
      // Every record has been applied, so nothing is pending, and what follows is the new leadership's.
      cancelAbandon?.()
      leadership = new Leadership(term, ledger.edition, { raft, proposals, presence, time, entropy })
      router.follow(leadership)
    }
    const other = leader === id ? undefined : leader
    if (!leading && other !== following) router.follow(other && nodeIdOfMember(other))
    following = other
  }

  const raft: Raft = yield* Effect.tryPromise({
    try: () =>
      startRaft({
        id,
        store,
        transport,
        clock: time,
        random: entropy.random,
        machine: {
          apply: (record) => machine.apply(record),
          restore: (chunks) => machine.restore(chunks),
          changed,
          failed: onFailure,
        },
      }),
    catch: (error) => new NodeError({ message: `Cannot load the log. ${messageOf(error)}` }),
  })

  function onHeartbeat(beat: unknown, from: string): void {
    if (!isBeat(beat)) return
    presence.record(from, beat)
    const node = ledger.edition.state.nodes.get(from)
    if (!leadership || !beat.applied || node?.role !== "server" || node.divergedAt !== undefined) return
    const ours = ledger.stateHashAt(beat.applied.index)
    if (ours === undefined || ours === beat.applied.stateHash) return
    const command = RaiseDivergenceAlarm.make({ id: from, atIndex: beat.applied.index })
    void router.submit({ actor: "system:audit", command })
  }

  const state: ReplicaService["state"] = () => ledger.edition.state
  const stops = [
    link.handle(Heartbeat, onHeartbeat),
    startBackfill({ archive, state, link, time }),
    serveInspections(archive, ledger, link, time),
    () => past.close(),
    ledger.subscribe((commit) => {
      for (const { kind, id, after } of commit?.changes ?? []) if (kind === "nodes" && !after) presence.forget(id)
      machine.snapshotIfDue(raft, onFailure)
    }),
  ]
  yield* Effect.addFinalizer(() =>
    Effect.promise(async () => {
      for (const stop of stops) stop()
      await raft.stop()
      resign()
      cancelAbandon?.()
      router.stop()
      proposals.abandon()
      await archive.close().catch(() => {})
    }),
  )

  return {
    raft,
    ledger,
    history,
    archive,
    past,
    presence,
    braceFor: (bytes) => braceFor(raft, bytes),
    state,
    current: async () => (Result.isSuccess(await raft.read()) ? Result.succeed(state()) : NO_LEADER),
    submit: (submission) => router.submit(submission),
    subscribe: (listener) => ledger.subscribe(listener),
    commitsAfter: (index) => ledger.commitsAfter(index),
  }
})
