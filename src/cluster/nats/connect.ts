import { isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { NatsConnection } from "nats"
import type { Peer, Roster } from "../../contract/join.ts"
import type { NodeError } from "../../ports/node-error.ts"
import { type Identity, peerOf } from "../identity/identity.ts"
import type { Wire } from "../link/wire.ts"
import { dial, hangUp, REDIAL_MS } from "./dial.ts"
import { NatsWire } from "./wire.ts"

const MAX_DIALS_AT_START = 25
const CHECK_EVERY_MS = 250
/** A NATS server that is cut off from the others still answers pings, so an agent judges it by what it delivers. */
const MAX_UNANSWERED_MS = 5000

export interface Nats {
  readonly wire: Wire
  /** A server's connection, valid until the scope closes. An agent has none to share. */
  readonly connection: NatsConnection | undefined
}

interface Options {
  readonly identity: () => Identity
  /** Where an agent may connect; agents in the list are skipped. By default the identity's roster. */
  readonly servers?: () => Roster
}

/** Holds an agent's wire to one server after another, for ever. */
const roam = Effect.fnUntraced(function* (wire: NatsWire, identity: () => Identity, roster: () => Roster) {
  const complaints = new Set<string>()
  const complain = ({ message }: NodeError): Effect.Effect<void> => {
    const repeated = complaints.has(message)
    complaints.add(message)
    return repeated ? Effect.void : Effect.logWarning(`${message}. Trying again.`)
  }

  const stay = Effect.fnUntraced(function* (server: Peer) {
    const connection = yield* dial(identity, server, { reconnect: false })
    yield* Effect.addFinalizer(() => hangUp(connection))
    wire.attach(connection)
    yield* Effect.logDebug(`Connected through server ${server.name}`)
    complaints.clear()
    const listed = (): boolean => roster().some((peer) => isDeepStrictEqual(peer, server))
    while (!connection.isClosed() && listed() && wire.unansweredMs < MAX_UNANSWERED_MS) {
      yield* Effect.sleep(CHECK_EVERY_MS)
    }
  }, Effect.scoped)

  // Agents start at different servers, to spread over them.
  for (let turn = Math.floor(Math.random() * 1000); ; turn++) {
    const servers = roster().filter(({ role }) => role === "server")
    const server = servers[turn % servers.length]
    if (server) yield* Effect.catch(stay(server), complain)
    yield* Effect.sleep(REDIAL_MS)
  }
})

/** A server connects to its own NATS, which must be up. An agent connects to any, in the background. */
export const connectNats = Effect.fnUntraced(function* ({
  identity,
  servers = () => identity().roster,
}: Options): Effect.fn.Return<Nats, NodeError, Scope.Scope> {
  const wire = new NatsWire(identity().id)
  if (identity().role === "agent") {
    yield* Effect.forkScoped(roam(wire, identity, servers))
    return { wire, connection: undefined }
  }
  const connection = yield* dial(identity, peerOf(identity()), { reconnect: true }).pipe(
    Effect.retry({ schedule: Schedule.spaced(REDIAL_MS), times: MAX_DIALS_AT_START }),
  )
  yield* Effect.addFinalizer(() => hangUp(connection))
  wire.attach(connection)
  return { wire, connection }
})
