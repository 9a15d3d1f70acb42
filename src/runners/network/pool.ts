import { MAX_SCALE } from "../../../domain/core/limits.ts"
import type { NftTable } from "./table.ts"

/*
 * The rules are the same for any number of services, and an endpoint is only ever an element of a hash table. A chain
 * for each service would have the kernel check the whole table again at every change.
 *
 * A pool's targets fill the slots from 0 up, without gaps. A rule cannot look its modulus up, so it draws a slot below
 * the next power of two, and draws again if that one is empty.
 */

/** Over half of all draws hit. The one connection in 256 that misses every time goes to the lower half. */
const DRAWS = 8

/** A rollout may double a service. */
const WIDTHS = Array.from({ length: Math.ceil(Math.log2(2 * MAX_SCALE)) }, (_, power) => 2 ** (power + 1)).reverse()

/** How a packet names its pool, and what it is sent to. */
export interface Lookup {
  readonly map: string
  readonly front: string
  readonly target: string
  readonly condition: string
}

export const BY_PORT: Lookup = {
  map: "ports",
  front: "ip daddr . meta l4proto . th dport",
  target: "ip daddr . th dport",
  condition: "meta l4proto { tcp, udp } ",
}

export const BY_ADDRESS: Lookup = { map: "addresses", front: "ip daddr", target: "ip daddr", condition: "" }

/** The set of the pools that have a target in this slot. */
const reaching = ({ map }: Lookup, slot: number): string => `${map}_over_${slot}`

/** Declares the chain `pick_MAP`, which returns if the packet has no pool. */
export function declareLookup(table: NftTable, lookup: Lookup): void {
  const { map, front, target, condition } = lookup
  const draw = (width: number): string => `${condition}dnat ip to ${front} . numgen random mod ${width} map @${map}`
  table.declare(`map ${map}`, [`typeof ${front} . numgen random mod 2 : ${target}`])
  for (const width of WIDTHS) {
    table.declare(`set ${reaching(lookup, width / 2)}`, [`typeof ${front}`])
    table.declare(`chain draw_${map}_${width}`, Array(DRAWS).fill(draw(width)))
  }
  table.declare(`chain pick_${map}`, [
    ...WIDTHS.map((width) => `${front} @${reaching(lookup, width / 2)} jump draw_${map}_${width}`),
    draw(1),
  ])
}

const isPowerOfTwo = (slot: number): boolean => slot > 0 && (slot & (slot - 1)) === 0

/** The targets behind one VIP, or one port of it. A change touches at most three elements. */
export class Pool {
  private readonly targets: string[] = []
  private readonly slots = new Map<string, number>()

  constructor(
    private readonly table: NftTable,
    private readonly lookup: Lookup,
    private readonly front: string,
  ) {}

  get size(): number {
    return this.targets.length
  }

  has(target: string): boolean {
    return this.slots.has(target)
  }

  add(target: string): void {
    if (this.has(target)) return
    if (isPowerOfTwo(this.size)) this.table.put(reaching(this.lookup, this.size), this.front)
    this.fill(this.size, target)
  }

  /** The last target moves into the gap. */
  remove(target: string): void {
    const slot = this.slots.get(target)
    if (slot === undefined) return
    const last = this.targets.pop() as string
    this.slots.delete(target)
    this.table.remove(this.lookup.map, `${this.front} . ${this.size}`)
    if (isPowerOfTwo(this.size)) this.table.remove(reaching(this.lookup, this.size), this.front)
    if (last !== target) this.fill(slot, last)
  }

  private fill(slot: number, target: string): void {
    this.targets[slot] = target
    this.slots.set(target, slot)
    this.table.put(this.lookup.map, `${this.front} . ${slot}`, target)
  }
}
