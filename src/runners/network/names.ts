/** What Runelog makes in a host's network. One host has room for one node in kernel mode. */
export const TABLE = "ip rune"
export const BRIDGE = "rune0"
export const TUNNEL = "rune-vx"

export const VXLAN = { port: 4789, id: 7861, overheadBytes: 50 }
