import { bitsOf } from "../../../domain/network/address-spec.ts"
import type { Ranges, SubnetRoute } from "../../../domain/network/topics.ts"
import { locate, TOOL_PATH } from "../process/tools.ts"
import type { HostRoute } from "./host.ts"
import { BRIDGE, TUNNEL, VXLAN } from "./names.ts"
import { listByIp, run, runBatch } from "./programs.ts"

interface Device {
  readonly ifname: string
  readonly address?: string
  readonly addr_info?: readonly { readonly family: string; readonly local: string; readonly prefixlen: number }[]
  readonly linkinfo?: {
    readonly info_data?: { readonly local?: string }
  }
}

/** A subnet's first address stands for its tunnel. */
const tunnelAddressOf = (cidr: string): string => cidr.replace(/\/.*/, "")

/** Derived from an address, so that no node has to learn or announce one. */
const macOf = (address: string): string =>
  ["02", "52", ...address.split(".").map((octet) => Number(octet).toString(16).padStart(2, "0"))].join(":")

function bridgeCommands({ cidr, gateway, mtu }: SubnetRoute, found: Device | undefined): string[] {
  const strays = (found?.addr_info ?? []).filter(({ family, local }) => family === "inet" && local !== gateway)
  return [
    ...(found ? [] : [`link add ${BRIDGE} address ${macOf(gateway)} type bridge`]),
    ...strays.map(({ local, prefixlen }) => `address del ${local}/${prefixlen} dev ${BRIDGE}`),
    `link set ${BRIDGE} mtu ${mtu} up type bridge nf_call_iptables 1`,
    `address replace ${gateway}/${bitsOf(cidr)} dev ${BRIDGE}`,
  ]
}

function tunnelCommands({ address, cidr, mtu }: SubnetRoute, found: Device | undefined): string[] {
  const mac = macOf(tunnelAddressOf(cidr))
  const fits = found?.address === mac && found.linkinfo?.info_data?.local === address
  const vxlan = `vxlan id ${VXLAN.id} local ${address} dstport ${VXLAN.port} nolearning`
  return [
    ...(found && !fits ? [`link del ${TUNNEL}`] : []),
    ...(fits ? [] : [`link add ${TUNNEL} address ${mac} type ${vxlan}`]),
    `link set ${TUNNEL} mtu ${mtu} up`,
  ]
}

function routeCommands(own: SubnetRoute, { cidr, mtu }: SubnetRoute): string[] {
  const hop = tunnelAddressOf(cidr)
  return [
    `neighbour replace ${hop} lladdr ${macOf(hop)} dev ${TUNNEL} nud permanent`,
    `route replace ${cidr} via ${hop} dev ${TUNNEL} onlink src ${own.gateway} mtu ${Math.min(own.mtu, mtu)}`,
  ]
}

async function forget(routes: readonly HostRoute[]): Promise<void> {
  const hops = routes.flatMap(({ gateway }) => gateway ?? [])
  await runBatch("ip", [
    ...routes.map(({ dst }) => `route del ${dst} dev ${TUNNEL}`),
    ...hops.map((hop) => `neighbour flush to ${hop} dev ${TUNNEL} nud permanent`),
  ])
  // Someone else may have removed these, and without a route they do no harm.
  const entries = hops.map((hop) => `fdb del ${macOf(hop)} dev ${TUNNEL} self`)
  await runBatch("bridge", entries).catch(() => {})
}

/** Makes the bridge, the tunnel and the routes what they should be, from whatever they are. */
export async function tendDevices(ranges: Ranges, own: SubnetRoute, all: readonly SubnetRoute[]): Promise<void> {
  const peers = all.filter(({ nodeId }) => nodeId !== own.nodeId)
  const [bridge] = await listByIp<Device>("address", "show", "dev", BRIDGE).catch(() => [])
  const [tunnel] = await listByIp<Device>("-details", "link", "show", "dev", TUNNEL).catch(() => [])
  await runBatch("ip", [
    ...bridgeCommands(own, bridge),
    ...tunnelCommands(own, tunnel),
    // No packet takes it, but a host with no default route could not address a VIP without it.
    `route replace ${ranges.serviceCidr} dev ${TUNNEL} src ${own.gateway}`,
    ...peers.flatMap((peer) => routeCommands(own, peer)),
  ])
  const entryOf = ({ cidr, address }: SubnetRoute): string =>
    `fdb replace ${macOf(tunnelAddressOf(cidr))} dev ${TUNNEL} dst ${address} self permanent`
  await runBatch("bridge", peers.map(entryOf))
  const wanted = new Set([ranges.serviceCidr, ...peers.map(({ cidr }) => cidr)])
  await forget((await listByIp<HostRoute>("-4", "route", "show", "dev", TUNNEL)).filter(({ dst }) => !wanted.has(dst)))
}

/** Docker has iptables drop what a host forwards, and an accept in another table cannot undo that. Our rules decide. */
export const openForwarding = (): Promise<void> => setForwarding(true)
export const closeForwarding = (): Promise<void> => setForwarding(false)

async function setForwarding(isOpen: boolean): Promise<void> {
  if (!locate("iptables", TOOL_PATH)) return
  const present = await run("iptables", ["--wait", "--list-rules", "FORWARD"])
  for (const match of [`-i ${BRIDGE}`, `-o ${BRIDGE}`]) {
    const rule = `FORWARD ${match} -m comment --comment runelog -j ACCEPT`
    if (present.includes(rule) !== isOpen)
      await run("iptables", ["--wait", isOpen ? "--append" : "--delete", ...rule.split(" ")])
  }
}
