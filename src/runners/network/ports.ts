import { existsSync } from "node:fs"
import { isIPv4 } from "node:net"
import type { Arrival } from "../overlay.ts"
import { tool } from "../process/tools.ts"
import { BRIDGE, PORT_TABLE } from "./names.ts"
import { listByIp, run, runBatch } from "./programs.ts"
import { clearing } from "./table.ts"

interface Port {
  readonly ifname: string
  readonly ifindex: number
  /** Its container's two addresses. The kernel keeps that while rune is away, and drops it with the port. */
  readonly ifalias?: string
}

interface Inside {
  readonly ifname: string
  readonly link_index?: number
}

/** A container's addresses, and the index of the other end of its link. */
export interface Newcomer extends Arrival {
  readonly index: number | undefined
}

/** The kernel is asked, and not the container. There is no index if that has ended. */
export async function locateArrival(arrival: Arrival): Promise<Newcomer> {
  const namespace = `/proc/${arrival.pid}/ns/net`
  const listing = await run("nsenter", [`--net=${namespace}`, tool("ip"), "-json", "link"]).catch((error) => {
    if (existsSync(namespace)) throw error
    return "[]"
  })
  const links: Inside[] = JSON.parse(listing)
  return { ...arrival, index: links.find(({ ifname }) => ifname === "eth0")?.link_index }
}

/** A raw socket can write any source into a frame, so each address of the subnet is good from one port only. */
function scriptFor(cidr: string, ports: readonly Port[]): string {
  const senders = ports.flatMap(({ ifname, ifalias = "" }) => {
    const [mac = "", address = ""] = ifalias.split(" ")
    return /^\w+ [\da-f:]{17}$/.test(`${ifname} ${mac}`) && isIPv4(address) ? [{ ifname, mac, address }] : []
  })
  const elements = (keys: readonly string[]): string => (keys.length > 0 ? `elements = { ${keys.join(", ")} };` : "")
  return `${clearing(PORT_TABLE)}
table ${PORT_TABLE} {
  set macs { type ether_addr; ${elements([...new Set(senders.map(({ mac }) => mac))])} }
  set senders {
    type ifname . ether_addr . ipv4_addr; ${elements(senders.map(({ ifname, mac, address }) => `"${ifname}" . ${mac} . ${address}`))}
  }
  chain sources {
    type filter hook prerouting priority -300; policy accept;
    # A receiver takes a frame of VLAN 0 as untagged, though no filter has looked into it.
    iifname "veth*" @ll,96,16 { 0x8100, 0x88a8 } @ll,116,12 0 drop
    iifname . ether saddr . ip saddr @senders accept
    iifname . ether saddr . arp saddr ip @senders accept
    ether saddr @macs drop
    ip saddr ${cidr} drop
    arp saddr ip ${cidr} drop
  }
}
`
}

/** Gives each newcomer's port its addresses, and writes the filter for all ports. */
export async function tendPorts(cidr: string, newcomers: readonly Newcomer[]): Promise<void> {
  const commands: string[] = []
  const ports = (await listByIp<Port>("link", "show", "master", BRIDGE)).map((port) => {
    const newcomer = newcomers.find(({ index }) => index === port.ifindex)
    if (!newcomer) return port
    const ifalias = `${newcomer.mac} ${newcomer.address}`
    commands.push(
      `link set ${port.ifname} alias "${ifalias}"`,
      // A container that is sent to itself by its own VIP needs the bridge to turn the packet around.
      `link set ${port.ifname} type bridge_slave hairpin on`,
      // What it has sent so far waits in its kernel for the gateway's address, which our question for its own gives it.
      `neighbour flush to ${newcomer.address} dev ${BRIDGE} nud all`,
      `neighbour replace ${newcomer.address} dev ${BRIDGE} nud none use`,
    )
    return { ...port, ifalias }
  })
  await run("nft", ["--file", "-"], scriptFor(cidr, ports))
  // It fails for a container that has just ended.
  await runBatch("ip", commands).catch(() => {})
}
