import { X509Certificate } from "node:crypto"
import * as Effect from "effect/Effect"
import type { Finding } from "../contract/api.ts"
import { hostPort, type Peer } from "../contract/join.ts"
import type { Method } from "../ports/link.ts"
import type { Identity } from "./identity/index.ts"
import { isListening } from "./nats/host.ts"

/** Asks a node to check its own certificate and the ports that it needs on the servers. */
export const Examine: Method<null, readonly Finding[]> = { name: "examine", callers: "servers" }

const PORT_NAMES = { api: "API", nats: "NATS client", route: "NATS route" } as const
const DAY_MS = 24 * 3600 * 1000

const checkPort = (server: Peer, kind: keyof typeof PORT_NAMES): Effect.Effect<Finding[]> =>
  Effect.map(isListening(server.address, server.ports[kind]), (isOpen) => {
    const message = `It cannot reach the ${PORT_NAMES[kind]} port of server ${server.name}.`
    const remedy = `Start that server, or allow TCP to ${hostPort(server.address, server.ports[kind])}.`
    return isOpen ? [] : [{ subject: "ports", level: "problem", message, remedy }]
  })

export const examineSelf = Effect.fnUntraced(function* (identity: Identity): Effect.fn.Return<Finding[]> {
  const servers = identity.roster.filter(({ id, role }) => role === "server" && id !== identity.id)
  const kinds = ["api", identity.role === "server" ? "route" : "nats"] as const
  const checks = servers.flatMap((server) => kinds.map((kind) => checkPort(server, kind)))
  const closed = (yield* Effect.all(checks, { concurrency: "unbounded" })).flat()
  const daysLeft = Math.floor((Date.parse(new X509Certificate(identity.certificate).validTo) - Date.now()) / DAY_MS)
  const remedy = "Start the node, and let it reach a server's API port: it renews by itself."
  return [
    ...(closed.length > 0
      ? closed
      : [{ subject: "ports", level: "ok", message: `It reaches all ${checks.length} ports that it needs.` } as const]),
    ...(daysLeft < 0
      ? [{ subject: "certificate", level: "problem", message: "Its certificate has expired.", remedy } as const]
      : []),
  ]
})
