import { lookup } from "node:dns/promises"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import { RefreshFunction } from "../../../domain/function/decide.ts"
import { domainNamesOf } from "../../../domain/function/function-spec.ts"
import type { StoredFunction } from "../../../domain/function/model.ts"
import type { Replica } from "../../ports/replica.ts"
import type { Time } from "../../ports/time.ts"

const FRESH_MS = 5 * 60_000
/** For a name that had no address. */
const RETRY_MS = 10_000
const MAX_ADDRESSES = 8

/** Before a run, brings up to date the addresses of the domain names that its function may reach. */
export function allowListKeeper(replica: Replica["Service"], time: Time["Service"]): (ref: Ref) => Promise<void> {
  const underway = new Map<string, Promise<void>>()

  async function lookUp({ namespace, name, lookedUp }: StoredFunction, hosts: readonly string[]): Promise<void> {
    const addresses: Record<string, readonly string[]> = {}
    // One at a time, since each holds a thread of the pool that the log writes through.
    for (const host of hosts)
      addresses[host] = await lookup(host, { family: 4, all: true }).then(
        (found) => [...new Set(found.map(({ address }) => address))].sort().slice(0, MAX_ADDRESSES),
        () => lookedUp?.addresses[host] ?? [],
      )
    await replica.submit({ actor: "system:functions", command: RefreshFunction.make({ namespace, name, addresses }) })
  }

  return async (ref) => {
    const row = replica.state().functions.get(keyOf(ref))
    if (!row) return
    const { at = 0, addresses = {} } = row.lookedUp ?? {}
    const hosts = domainNamesOf(row.spec)
    const isStale = (host: string): boolean =>
      !addresses[host] || time.now() - at > (addresses[host].length > 0 ? FRESH_MS : RETRY_MS)
    if (!hosts.some(isStale)) return
    if (!underway.has(row.id))
      underway.set(
        row.id,
        lookUp(row, hosts).finally(() => underway.delete(row.id)),
      )
    await underway.get(row.id)
  }
}
