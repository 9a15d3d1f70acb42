import { isIPv4 } from "node:net"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { DEFAULT_INSTANCE_CIDR, DEFAULT_SERVICE_CIDR, isPrivate, overlap } from "../../domain/network/address-spec.ts"
import { NETWORK } from "../../domain/network/model.ts"
import { type Ranges, rangesTopic } from "../../domain/network/topics.ts"
import type { NodeFacts } from "../../domain/node/model.ts"
import { isLoopback } from "../contract/address.ts"
import { messageOf } from "../contract/thrown.ts"
import { NodeError } from "../ports/node-error.ts"
import type { NodeView } from "../ports/node-view.ts"
import { type Cancel, sleep, Time } from "../ports/time.ts"
import { claimHost, clashWith, overlayMtuAt, prepareHost } from "../runners/network/host.ts"
import { Kernel } from "../runners/network/kernel.ts"
import type { Attachment, Overlay } from "../runners/overlay.ts"
import { type Edge, HOST_RESOLVER } from "./edge.ts"
import { fail } from "./failure.ts"
import type { NodeOptions } from "./options.ts"

/** An instance may look a name up as soon as it starts, but it is not kept waiting for a DNS server that is broken. */
const DNS_PATIENCE_MS = 3_000

const OR_LOCAL = "Or run with --network local."

const unusable = (cause: string): NodeError =>
  new NodeError({ message: `Cannot use the kernel network mode: ${cause.replace(/\.$/, "")}. ${OR_LOCAL}` })

const onHost = <Value>(act: () => Promise<Value>): Effect.Effect<Value, NodeError> =>
  Effect.tryPromise({ try: act, catch: (error) => unusable(messageOf(error)) })

const isLinuxRoot = (): boolean => process.platform === "linux" && process.getuid?.() === 0

/** Nodes on loopback addresses share one kernel, and no other host can reach them. */
const modeOf = ({ mode, network }: NodeOptions, address: string): NodeOptions["network"] =>
  mode === "dev" ? "local" : (network ?? (isLinuxRoot() && !isLoopback(address) ? "kernel" : "local"))

export const rangesToFound = (options: NodeOptions): Ranges => ({
  serviceCidr: options.serviceCidr ?? DEFAULT_SERVICE_CIDR,
  instanceCidr: options.instanceCidr ?? DEFAULT_INSTANCE_CIDR,
})

const refuseClash = (ranges: Ranges, remedy: string): Effect.Effect<void, NodeError> =>
  Effect.flatMap(
    onHost(() => clashWith(ranges)),
    (clash) => (clash ? fail(`${clash} ${remedy} ${OR_LOCAL}`) : Effect.void),
  )

/** Refuses what can be known before a node founds or joins. It gives the node's overlay, in kernel mode. */
export const vetNetwork = Effect.fnUntraced(function* (
  options: NodeOptions,
  address: string,
  isFounding: boolean,
): Effect.fn.Return<NodeFacts["overlay"], NodeError, Scope.Scope> {
  const ranges = rangesToFound(options)
  const choose = "Choose others with --service-cidr and --instance-cidr."
  if (isFounding && overlap(ranges.serviceCidr, ranges.instanceCidr))
    return yield* fail(
      `The service range ${ranges.serviceCidr} overlaps the instance range ${ranges.instanceCidr}. ${choose}`,
    )
  if (modeOf(options, address) === "local") return undefined
  if (!isLinuxRoot()) return yield* Effect.fail(unusable("it needs root on Linux"))
  if (!isIPv4(address)) return yield* Effect.fail(unusable("it needs an IPv4 address to advertise"))
  if (!isPrivate(address) && !isLoopback(address) && !options.allowPublicOverlay)
    return yield* fail(
      `${address} is a public address, and the overlay is not encrypted. Advertise a private one, or give --allow-public-overlay. ${OR_LOCAL}`,
    )
  yield* onHost(prepareHost)
  yield* Effect.acquireRelease(onHost(claimHost), (release) => Effect.sync(release))
  if (isFounding) yield* refuseClash(ranges, choose)
  return { mtu: yield* onHost(() => overlayMtuAt(address)) }
})

export interface NodeNetwork {
  readonly overlay?: Overlay
  /** Resolves once the kernel acts on all that the node has heard. */
  settled(): Promise<void>
  /** The node's facts with what its network adds. It waits until the cluster's ranges are known to fit this host. */
  complete(facts: NodeFacts): Promise<NodeFacts>
  isReady(): boolean
}

const LOCAL: NodeNetwork = {
  complete: async (facts) => ({
    ...facts,
    unavailable: { ...facts.unavailable, networkPolicy: "network policy needs --network kernel" },
  }),
  settled: async () => {},
  isReady: () => true,
}

export interface NetworkOptions {
  readonly view: NodeView["Service"]
  readonly edge: Edge
  readonly overlay: NodeFacts["overlay"]
  readonly halt: (error: NodeError) => void
}

const rangesIn = (view: NodeView["Service"]): Effect.Effect<Ranges> =>
  Effect.callback((resume) => {
    const stop = view.follow(rangesTopic, (_, all) => {
      const ranges = all.get(NETWORK)
      if (ranges) resume(Effect.succeed(ranges))
    })
    return Effect.sync(stop)
  })

/** A host that cannot be set up stops its node. Later failures are warned of, and tried again. */
export const startNetwork = Effect.fnUntraced(function* ({
  overlay,
  view,
  edge,
  halt,
}: NetworkOptions): Effect.fn.Return<NodeNetwork, never, Scope.Scope | Time> {
  if (!overlay) return LOCAL
  const run = Effect.runForkWith(yield* Effect.context<never>())
  const time = yield* Time
  let isReady = false
  let lastWarning: string | undefined
  const warn = (message: string): void => {
    if (message !== lastWarning) run(Effect.logWarning(message))
    lastWarning = message
  }
  const kernel = new Kernel({
    view,
    time,
    warn,
    onFailure: (message) =>
      isReady ? warn(`Cannot keep the network up to date: ${message}`) : halt(unusable(message)),
    onAttached: ({ gateway }, instanceCidr) => {
      isReady = true
      lastWarning = undefined
      void edge.serveDns({ addresses: [gateway, HOST_RESOLVER], clients: [instanceCidr] })
    },
  })
  async function attachment(): Promise<Attachment> {
    const attached = await kernel.attachment()
    await Promise.race([edge.settled(), sleep(time, DNS_PATIENCE_MS)])
    return attached
  }
  let onVetted: Cancel = () => {}
  const vetted = new Promise<void>((resolve) => {
    onVetted = resolve
  })
  const begin = Effect.gen(function* () {
    yield* refuseClash(yield* rangesIn(view), "A cluster's ranges cannot change, so move that network.")
    const stop = kernel.start()
    yield* Effect.addFinalizer(() => Effect.sync(stop))
    onVetted()
  })
  yield* Effect.forkScoped(Effect.catch(begin, (error) => Effect.sync(() => halt(error))))
  return {
    overlay: { welcome: (arrival) => kernel.welcome(arrival), attachment },
    settled: () => kernel.settled(),
    complete: (facts) => vetted.then(() => ({ ...facts, overlay })),
    isReady: () => isReady,
  }
})
