import { Delivery } from "./delivery.ts"
import type { Host } from "./host.ts"
import { Shipment } from "./shipment.ts"
import type { Parcel, Receipt } from "./wire.ts"

/** Keeps a shipment going for each peer with cargo, and at most one delivery. */
export class Freight {
  private readonly host: Host
  private readonly shipments = new Map<string, Shipment>()
  private shipmentCount = 0
  private delivery: Delivery | undefined

  constructor(host: Host) {
    this.host = host
  }

  get snapshotsInUse(): number[] {
    return [...this.shipments.values()].flatMap(({ cargo }) =>
      cargo.kind === "snapshot" ? [cargo.checkpoint.index] : [],
    )
  }

  tick(): void {
    for (const shipment of this.shipments.values()) shipment.tick()
  }

  receive(from: string, term: number, message: Parcel | Receipt): void {
    const { role, replica } = this.host.core
    // Heartbeats go on during a shipment, and bring a member to the leader's term.
    if (term !== replica.term) return
    if (message.type === "receipt") {
      this.shipments.get(from)?.receive(message)
      return
    }
    if (role.name === "follower") role.heardFrom(from)
    if (this.delivery?.term !== term || this.delivery.id < message.shipment) {
      this.delivery?.close()
      this.delivery = new Delivery(this.host, from, term, message)
    }
    if (this.delivery.id === message.shipment) this.delivery.receive(message)
  }

  flush(): void {
    const { host, shipments } = this
    const { peers, replica } = host.core
    if (this.delivery?.term !== replica.term) this.delivery?.close()
    for (const [id, shipment] of shipments) {
      if (peers.includes(shipment.peer) && shipment.peer.cargo === shipment.cargo) continue
      shipment.close()
      shipments.delete(id)
    }
    for (const peer of peers) {
      if (!peer.cargo || shipments.has(peer.id)) continue
      shipments.set(peer.id, new Shipment(host, ++this.shipmentCount, peer, peer.cargo))
    }
  }

  close(): void {
    this.delivery?.close()
    for (const shipment of this.shipments.values()) shipment.close()
  }
}
