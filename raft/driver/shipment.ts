import type { Cargo } from "../core/messages.ts"
import type { Peer } from "../core/peer.ts"
import { MAX_UNACKNOWLEDGED_PIECES, PIECE_BYTES } from "../limits.ts"
import { deferred, type Host } from "./host.ts"
import type { Piece, Receipt } from "./wire.ts"

type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>

async function* cut(chunks: Chunks): AsyncGenerator<Piece> {
  let number = 0
  for await (const chunk of chunks) {
    let rest = chunk
    for (; rest.length > PIECE_BYTES; rest = rest.subarray(PIECE_BYTES)) {
      yield { number: number++, bytes: rest.subarray(0, PIECE_BYTES), ends: "nothing" }
    }
    yield { number: number++, bytes: rest, ends: "chunk" }
  }
  yield { number, bytes: new Uint8Array(), ends: "cargo" }
}

/**
 * Sends cargo to one peer through a window of pieces. A piece is sent again only when a later parcel has overtaken
 * it, never on a timeout, so a slow link is not buried in copies.
 */
export class Shipment {
  readonly peer: Peer
  readonly cargo: Cargo
  private readonly host: Host
  private readonly id: number
  private readonly term: number
  private window: { readonly piece: Piece; stamp: number }[] = []
  private room = deferred()
  private stamp = 0
  private taken = 0
  private silentTicks = 0
  private closed = false

  constructor(host: Host, id: number, peer: Peer, cargo: Cargo) {
    this.host = host
    this.id = id
    this.peer = peer
    this.cargo = cargo
    this.term = host.core.replica.term
    void host.background(() =>
      this.pump().catch((error: unknown) => {
        // Once closed, the snapshot may be dropped under a read that is still in flight.
        if (!this.closed) throw error
      }),
    )
  }

  tick(): void {
    if (++this.silentTicks > this.host.core.replica.ticks.shipment) this.end()
    else this.send(undefined)
  }

  receive({ shipment, stamp, taken, waiting, over }: Receipt): void {
    if (shipment !== this.id) return
    if (over) this.end()
    if (over || taken < this.taken) return
    this.silentTicks = 0
    this.taken = taken
    this.window = this.window.filter(({ piece }) => piece.number >= taken)
    for (const slot of this.window) {
      if (slot.stamp < stamp && !waiting.includes(slot.piece.number)) slot.stamp = this.send(slot.piece)
    }
    this.room.resolve()
  }

  close(): void {
    this.closed = true
    this.room.resolve()
  }

  private end(): void {
    if (this.peer.cargo === this.cargo) this.peer.shipmentEnded()
  }

  private chunks(): Chunks {
    const { cargo, host } = this
    if (cargo.kind === "snapshot") return host.store.readSnapshot(cargo.checkpoint.index)
    const record = host.core.replica.log.at(cargo.previous.index + 1)
    if (record?.kind !== "data") throw new RangeError(`Record ${cargo.previous.index + 1} has no data to ship`)
    return [record.data]
  }

  private async pump(): Promise<void> {
    for await (const piece of cut(this.chunks())) {
      while (!this.closed && this.window.length >= MAX_UNACKNOWLEDGED_PIECES) {
        this.room = deferred()
        await this.room.promise
      }
      if (this.closed) return
      this.window.push({ piece, stamp: this.send(piece) })
    }
  }

  private send(piece: Piece | undefined): number {
    const { id, cargo, taken } = this
    const stamp = ++this.stamp
    this.host.send(this.peer.id, { type: "parcel", shipment: id, cargo, stamp, taken, piece }, this.term)
    return stamp
  }
}
