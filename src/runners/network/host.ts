import { once } from "node:events"
import { existsSync } from "node:fs"
import { createServer } from "node:net"
import { contains, overlap } from "../../../domain/network/address-spec.ts"
import type { Ranges } from "../../../domain/network/topics.ts"
import { isLoopback } from "../../contract/address.ts"
import type { Cancel } from "../../ports/time.ts"
import { locate, TOOL_PATH } from "../process/tools.ts"
import { BRIDGE, TUNNEL, VXLAN } from "./names.ts"
import { listByIp, run } from "./programs.ts"

const PACKAGES = {
  nft: "nftables",
  ip: "iproute2",
  bridge: "iproute2",
  conntrack: "conntrack",
  nsenter: "util-linux",
  setpriv: "util-linux",
}
const JUMBO_BYTES = 9_000

interface Interface {
  readonly ifname: string
  readonly mtu: number
  readonly addr_info: readonly { readonly local: string }[]
}

export interface HostRoute {
  readonly dst: string
  readonly dev?: string
  readonly gateway?: string
}

/** Makes sure of what kernel mode needs, and throws what is lacking. */
export async function prepareHost(): Promise<void> {
  const absent = Object.entries(PACKAGES).filter(([program]) => !locate(program, TOOL_PATH))
  const packages = [...new Set(absent.map(([, name]) => name))].join(" ")
  if (packages) throw new Error(`programs are missing (apt-get install ${packages})`)
  await run("nft", ["list", "tables"])
  // Without it, traffic between two containers of one node would pass by policy.
  if (!existsSync("/proc/sys/net/bridge")) await run("modprobe", ["br_netfilter"])
}

/** An abstract socket belongs to a network namespace, as the devices and rules do, and goes with its process. */
export async function claimHost(): Promise<Cancel> {
  const claim = createServer((socket) => socket.destroy()).listen("\0runelog-kernel-network")
  await once(claim.unref(), "listening").catch(() => {
    throw new Error("another node on this host is using it")
  })
  return () => void claim.close()
}

/** What is left of the underlay's MTU once a packet is wrapped. */
export async function overlayMtuAt(address: string): Promise<number> {
  const holds = ({ ifname, addr_info }: Interface): boolean =>
    isLoopback(address) ? ifname === "lo" : addr_info.some(({ local }) => local === address)
  const underlay = (await listByIp<Interface>("-4", "address")).find(holds)
  if (!underlay) throw new Error(`no interface of this host has the address ${address}`)
  return Math.min(underlay.mtu, JUMBO_BYTES) - VXLAN.overheadBytes
}

/** A wider route through a gateway is only a way out, as the default route is. */
const clashes = (range: string, { dst, gateway }: HostRoute): boolean =>
  dst !== "default" && (gateway ? contains(range, dst) : overlap(range, dst))

/** Which of the cluster's ranges would hide a network of this host, as a sentence. */
export async function clashWith({ serviceCidr, instanceCidr }: Ranges): Promise<string | undefined> {
  const foreign = (await listByIp<HostRoute>("-4", "route", "show", "table", "all")).filter(
    ({ dev }) => dev !== undefined && dev !== BRIDGE && dev !== TUNNEL,
  )
  for (const [name, range] of Object.entries({ service: serviceCidr, instance: instanceCidr })) {
    const route = foreign.find((one) => clashes(range, one))
    if (route) return `The ${name} range ${range} overlaps ${route.dst}, which this host has on ${route.dev}.`
  }
  return undefined
}
