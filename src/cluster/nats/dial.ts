import { X509Certificate } from "node:crypto"
import type { PeerCertificate } from "node:tls"
import * as Effect from "effect/Effect"
import { connect, type NatsConnection } from "nats"
import { hostPort, type Peer } from "../../contract/join.ts"
import { messageOf } from "../../contract/thrown.ts"
import { NodeError } from "../../ports/node-error.ts"
import type { Identity } from "../identity/identity.ts"
import { keyPinOf } from "../identity/keys.ts"

export const REDIAL_MS = 200

/** Connects to one server's NATS. With `reconnect`, the connection outlives any failure until it is closed. */
export const dial = (
  identity: () => Identity,
  server: Peer,
  { reconnect }: { readonly reconnect: boolean },
): Effect.Effect<NatsConnection, NodeError> => {
  const address = hostPort(server.address, server.ports.nats)
  const tls = {
    key: identity().key,
    ca: identity().ca,
    // Read at each handshake, so a reconnection shows the renewed certificate.
    get cert(): string {
      return identity().certificate
    },
    // The key says more than the name, for which a removed server could still sign a certificate.
    checkServerIdentity: (_host: string, { raw }: PeerCertificate): Error | undefined =>
      keyPinOf(new X509Certificate(raw).toString()) === server.keyPin
        ? undefined
        : new Error(`its key is not that of server ${server.name}`),
  }
  return Effect.tryPromise({
    try: async (interrupted) => {
      const connection = await connect({
        servers: address,
        name: identity().id,
        tls,
        noEcho: true,
        noAsyncTraces: true,
        ignoreClusterUpdates: true,
        timeout: 3000,
        pingInterval: 1000,
        maxPingOut: 3,
        reconnect,
        maxReconnectAttempts: -1,
        reconnectDelayHandler: () => REDIAL_MS,
        ignoreAuthErrorAbort: true,
      })
      if (interrupted.aborted) await connection.close()
      return connection
    },
    catch: (error) => new NodeError({ message: `Cannot connect to NATS at ${address}: ${messageOf(error)}` }),
  })
}

/** Waits for no last write, which a frozen server would never take. */
export const hangUp = (connection: NatsConnection): Effect.Effect<void> =>
  Effect.promise(() => connection.close()).pipe(Effect.interruptible, Effect.timeoutOption(1000), Effect.asVoid)
