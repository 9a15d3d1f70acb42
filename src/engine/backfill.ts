import type { State } from "../../domain/state.ts"
import type { Link, Method } from "../ports/link.ts"
import { type Cancel, every, type Time } from "../ports/time.ts"
import { GENESIS_HASH, isIntact, openBatch } from "./batch.ts"
import type { History } from "./history.ts"

const ReadHistory: Method<{ readonly from: number }, readonly Uint8Array[]> = { name: "history", callers: "servers" }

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
  readonly history: History
  readonly state: () => State
  readonly link: Link["Service"]
  readonly time: Time["Service"]
}

/** Fetches from other servers the history that a snapshot skipped, and serves them likewise. */
export function startBackfill({ history, state, link, time }: Sources): Cancel {
  const stopped = new AbortController()
  const hasGap = (): boolean => history.completeThrough < state().index
  let isFetching = false
  let turn = 0

  async function fetchFrom(server: string): Promise<void> {
    let previousHash = GENESIS_HASH
    for await (const last of history.batches(history.completeThrough, history.completeThrough)) previousHash = last.hash
    for await (const item of link.stream(server, ReadHistory, { from: history.completeThrough + 1 }, stopped.signal)) {
      for (const batch of item.map(openBatch)) {
        if (!hasGap() || batch.previousHash !== previousHash || !isIntact(batch)) return
        history.fill(batch)
        previousHash = batch.hash
      }
      await history.settled()
    }
  }

  const stopServing = link.provide(ReadHistory, ({ from }) => serve(history, from))
  const stopChecking = every(time, CHECK_EVERY_MS, () => {
    if (isFetching || !hasGap()) return
    const others = state()
      .nodes.within("role", "server")
      .filter(({ id }) => id !== link.self)
    const server = others[turn++ % others.length]
    if (!server) return
    isFetching = true
    // A broken stream is tried again on the next server. A failed write has been reported by the history itself.
    const done = (): void => {
      isFetching = false
    }
    fetchFrom(server.id).then(done, done)
  })
  return () => {
    stopped.abort()
    stopChecking()
    stopServing()
  }
}
