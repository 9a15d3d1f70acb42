import type { Cargo, Message } from "../core/messages.ts"

export interface Piece {
  readonly number: number
  readonly bytes: Uint8Array
  /** What this piece is the last of. The cargo's end is a piece of its own, with no bytes. */
  readonly ends: "nothing" | "chunk" | "cargo"
}

/** Without a piece, only asks for a receipt. */
export interface Parcel {
  readonly type: "parcel"
  /** Rises within the leader's term. */
  readonly shipment: number
  readonly cargo: Cargo
  /** Rises with every parcel of the shipment. */
  readonly stamp: number
  /** How many pieces the sender has seen taken, and no longer has. */
  readonly taken: number
  readonly piece: Piece | undefined
}

export interface Receipt {
  readonly type: "receipt"
  readonly shipment: number
  /** The highest that has arrived. */
  readonly stamp: number
  readonly taken: number
  /** Pieces that have arrived but are not taken yet. */
  readonly waiting: readonly number[]
  /** Delivered, or lost in a restart. */
  readonly over: boolean
}

export type Traffic = Message | Parcel | Receipt

export interface Envelope {
  readonly epoch: string
  readonly from: string
  readonly term: number
  readonly message: Traffic
}
