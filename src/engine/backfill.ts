import type { State } from "../../domain/state.ts"
import type { Link, Method } from "../ports/link.ts"
import { type Cancel, every, type Time } from "../ports/time.ts"
import type { Archive } from "./archive.ts"
import { isIntact, openBatch } from "./batch.ts"
import type { History } from "./history.ts"
import { readSnapshot, writeSnapshot } from "./snapshot.ts"

/** Batches, or the index that the server's history begins after, if it no longer has the first of them. */
const ReadHistory: Method<{ readonly from: number }, readonly Uint8Array[] | number> = {
  name: "history",
  callers: "servers",
}
const ReadOrigin: Method<null, Uint8Array> = { name: "history-origin", callers: "servers" }

const CHECK_EVERY_MS = 500
const ITEM_BYTES = 256 * 1024

async function* serve(history: History, from: number): AsyncGenerator<readonly Uint8Array[]> {
  let item: Uint8Array[] = []
  let size = 0
  for await (const { bytes } of history.batches(from, history.completeThrough)) {
    item.push(bytes)
    size += bytes.length
    if (size < ITEM_BYTES) continue
    yield item
    item = []
    size = 0
  }
  yield item
}

interface Sources {
  readonly archive: Archive
  readonly state: () => State
  readonly link: Link["Service"]
  readonly time: Time["Service"]
}

/** Fetches from other servers the history that a snapshot skipped, and serves them likewise. */
export function startBackfill({ archive, state, link, time }: Sources): Cancel {
  const { history } = archive
  const stopped = new AbortController()
  const hasGap = (): boolean => history.completeThrough < state().index
  /** Where the servers that have trimmed what we lack begin. */
  const origins = new Map<string, number>()
  let isFetching = false
  let turn = 0
  /** The turn that last brought anything. */
  let askedSince = 0

  /** Only once every server has had its turn, and then from the one that keeps the most. */
  async function adoptFrom(server: string, origin: number, serverCount: number): Promise<void> {
    origins.set(server, origin)
    if (turn - askedSince < serverCount || origin > Math.min(state().index, ...origins.values())) return
    const edition = await readSnapshot(link.stream(server, ReadOrigin, null, stopped.signal))
    if (edition.state.index > history.completeThrough) await archive.adopt(edition)
  }

  async function fetchFrom(server: string, serverCount: number): Promise<void> {
    let previousHash = archive.origin.chainHash
    for await (const last of history.batches(history.completeThrough, history.completeThrough)) previousHash = last.hash
    for await (const item of link.stream(server, ReadHistory, { from: history.completeThrough + 1 }, stopped.signal)) {
      if (typeof item === "number") return adoptFrom(server, item, serverCount)
      for (const batch of item.map(openBatch)) {
        if (!hasGap() || batch.previousHash !== previousHash || !isIntact(batch)) return
        history.fill(batch)
        previousHash = batch.hash
      }
      await history.settled()
    }
  }

  function check(): void {
    if (isFetching || !hasGap()) return
    const others = state()
      .nodes.within("role", "server")
      .filter(({ id }) => id !== link.self)
    const server = others[turn++ % others.length]
    if (!server) return
    origins.delete(server.id)
    isFetching = true
    const before = history.completeThrough
    // A broken stream is tried again on the next server. A failed write has been reported by the history itself.
    const done = (): void => {
      isFetching = false
      if (history.completeThrough === before) return
      askedSince = turn
      origins.clear()
      archive.catchUp()
    }
    fetchFrom(server.id, others.length).then(done, done)
  }

  const stops = [
    link.provide(ReadHistory, async function* ({ from }) {
      if (from <= archive.origin.index) yield archive.origin.index
      else yield* serve(history, from)
    }),
    link.provide(ReadOrigin, async function* () {
      yield* writeSnapshot(await archive.milestones.load(archive.origin))
    }),
    every(time, CHECK_EVERY_MS, check),
  ]
  return () => {
    stopped.abort()
    for (const stop of stops) stop()
  }
}
