import type { NatsConnection } from "nats"
import type { Transport } from "./api.ts"

const CONFIRM_EVERY_BYTES = 1024 * 1024
/** Published but not known to have reached the NATS server, which may be down or frozen. */
const MAX_UNCONFIRMED_BYTES = 32 * 1024 * 1024

/** Publishes to `raft.<id>`, never with a reply subject. Only members may be allowed on those subjects. */
export function natsTransport(connection: NatsConnection, id: string): Transport {
  let unconfirmedBytes = 0
  let confirming = false

  function confirm(): void {
    if (confirming || unconfirmedBytes < CONFIRM_EVERY_BYTES) return
    const bytes = unconfirmedBytes
    // A flush fails when the client discards its buffer to reconnect, which frees the bytes as well.
    const release = (): void => {
      unconfirmedBytes -= bytes
      confirming = false
      confirm()
    }
    confirming = true
    connection.flush().then(release, release)
  }

  return {
    send(to, bytes) {
      if (unconfirmedBytes > MAX_UNCONFIRMED_BYTES || connection.isClosed() || connection.isDraining()) return
      connection.publish(`raft.${to}`, bytes)
      unconfirmedBytes += bytes.length
      confirm()
    },
    listen(receive) {
      const subscription = connection.subscribe(`raft.${id}`, {
        callback: (error, message) => {
          if (!error) receive(message.data)
        },
      })
      return () => subscription.unsubscribe()
    },
  }
}
