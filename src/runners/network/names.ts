/** What Runelog makes in a host's network. One host has room for one node in kernel mode. */
export const TABLE = "ip rune"
export const PORT_TABLE = "bridge rune"
/** An empty chain that each of our scripts adds first, which tells our transactions from those of others. */
export const STAMP = "written_by_runelog"
export const BRIDGE = "rune0"
export const TUNNEL = "rune-vx"

export const VXLAN = { port: 4789, id: 7861, overheadBytes: 50 }
