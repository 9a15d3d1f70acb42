import type { Cargo, Message } from "../core/messages.ts"
import { MAX_UNACKNOWLEDGED_PIECES } from "../limits.ts"
import { Abandoned, deferred, type Host } from "./host.ts"
import type { Parcel, Piece } from "./wire.ts"

/** Receives one shipment: puts its pieces in order, stores a snapshot as it comes, then hands it to the core. */
export class Delivery {
  readonly id: number
  readonly term: number
  private readonly host: Host
  private readonly leader: string
  private readonly waiting = new Map<number, Piece>()
  private arrival = deferred()
  private stamp = 0
  private taken = 0
  private over = false

  constructor(host: Host, leader: string, term: number, { shipment, cargo, taken }: Parcel) {
    this.host = host
    this.leader = leader
    this.term = term
    this.id = shipment
    // The start went to this member before it restarted.
    if (taken > 0) this.over = true
    else void host.background(() => this.deliver(cargo))
  }

  receive({ stamp, taken, piece }: Parcel): void {
    if (taken > this.taken) this.close()
    this.stamp = Math.max(this.stamp, stamp)
    const ahead = piece ? piece.number - this.taken : -1
    if (piece && !this.over && ahead >= 0 && ahead < MAX_UNACKNOWLEDGED_PIECES) this.waiting.set(piece.number, piece)
    this.arrival.resolve()
    // The next piece in order is acknowledged when it is taken.
    if (ahead !== 0 || this.over) this.acknowledge()
  }

  close(): void {
    this.over = true
    this.waiting.clear()
    this.arrival.resolve()
  }

  private acknowledge(): void {
    const { id, stamp, taken, over } = this
    const waiting = [...this.waiting.keys()]
    this.host.send(this.leader, { type: "receipt", shipment: id, stamp, taken, waiting, over }, this.term)
  }

  private async deliver(cargo: Cargo): Promise<void> {
    const message = await this.unload(cargo)
    if (this.over) return
    this.host.core.receive(this.leader, this.term, message)
    this.close()
    this.acknowledge()
  }

  private async unload(cargo: Cargo): Promise<Message> {
    if (cargo.kind === "snapshot") {
      await this.host.store.saveSnapshot(cargo.checkpoint.index, this.chunks())
      return { type: "snapshot", checkpoint: cargo.checkpoint }
    }
    const { previous, term } = cargo
    let data: Uint8Array = new Uint8Array()
    for await (const chunk of this.chunks()) data = chunk
    return { type: "append", previous, records: [{ index: previous.index + 1, term, kind: "data", data }], commit: 0 }
  }

  private async *chunks(): AsyncGenerator<Uint8Array> {
    const parts: Uint8Array[] = []
    for (let piece = await this.take(); piece.ends !== "cargo"; piece = await this.take()) {
      parts.push(piece.bytes)
      if (piece.ends === "chunk") yield Buffer.concat(parts.splice(0))
    }
  }

  private async take(): Promise<Piece> {
    while (!this.over) {
      const piece = this.waiting.get(this.taken)
      if (piece) {
        this.waiting.delete(this.taken++)
        this.acknowledge()
        return piece
      }
      this.arrival = deferred()
      await this.arrival.promise
    }
    throw new Abandoned()
  }
}
