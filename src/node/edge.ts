import { getServers } from "node:dns"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { isLoopback, parseEndpoint } from "../contract/address.ts"
import { edgeFolderOf } from "../edge/process.ts"
import type { Address, DnsSettings, IngressSettings } from "../edge/protocol.ts"
import { type EdgeOptions, EdgeSupervisor } from "../edge/supervisor.ts"
import { Time } from "../ports/time.ts"
import type { NodeOptions } from "./options.ts"

const DNS_PORT = 53

/** Where a node's own processes can ask for `.rune` names. */
export const HOST_RESOLVER = "127.0.0.123"

const LIMITS = { trustedProxies: [], maxBodyBytes: 1024 ** 3, headerTimeoutMs: 10_000, idleTimeoutMs: 60_000 }

/** Servers that share a machine each have a loopback address, and keep to it. */
function ingressSettingsOf({ mode, ingress = {}, http: given }: NodeOptions, address: string): IngressSettings {
  const http = given ??
    ingress.http ?? { host: isLoopback(address) ? address : "0.0.0.0", port: mode === "dev" ? 8080 : 80 }
  const port = http.port === 0 ? 0 : mode === "dev" ? 8443 : 443
  return { ...LIMITS, https: { host: http.host, port }, ...ingress, http }
}

/** `10.0.0.2` or `10.0.0.2:5353`. */
const forwarderOf = (text: string): Address => parseEndpoint(text) ?? { host: text, port: DNS_PORT }

export interface Edge extends Pick<EdgeSupervisor, "settled" | "counters"> {
  /** Answers DNS on these addresses of the node, for these ranges. */
  serveDns(where: Pick<DnsSettings, "addresses" | "clients">): Promise<void>
}

type Wiring = Pick<EdgeOptions, "view" | "link" | "servers" | "onFacts"> & {
  readonly address: string
  readonly hasOverlay: boolean
}

/** The node's DNS and ingress. Only under `rune dev` do they end with it. */
export const startEdge = Effect.fnUntraced(function* (
  options: NodeOptions,
  { address, hasOverlay, ...wiring }: Wiring,
): Effect.fn.Return<Edge, never, Scope.Scope | Time> {
  const run = Effect.runSyncWith(yield* Effect.context())
  const supervisor = new EdgeSupervisor({
    ...wiring,
    folder: edgeFolderOf(options.dataDir),
    time: yield* Time,
    reach: hasOverlay ? "overlay" : isLoopback(address) ? "all" : "none",
    ingress: ingressSettingsOf(options, address),
    isTethered: options.mode === "dev",
    isLazy: options.mode === "dev" && !options.http,
    onFault: (fault) => run(Effect.logWarning(fault)),
  })
  yield* Effect.addFinalizer(() => Effect.promise(() => supervisor.stop()))
  const forwarders = (options.dnsForwarders ?? getServers()).map(forwarderOf)
  return {
    settled: () => supervisor.settled(),
    counters: () => supervisor.counters(),
    serveDns: (where) => supervisor.serveDns({ ...where, port: DNS_PORT, forwarders }),
  }
})
