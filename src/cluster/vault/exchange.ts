import * as Result from "effect/Result"
import type { Link, Method } from "../../ports/link.ts"
import { keyFingerprint } from "../identity/index.ts"
import type { ClusterKeys } from "./keys.ts"

const CALL = { timeoutMs: 3_000 }

/** A new cluster key travels only from server to server, and never through the log. */
const OfferKey: Method<string, void> = { name: "key-offer", callers: "servers" }
export const FetchKey: Method<string, string | null> = { name: "key-fetch", callers: "servers" }

export function serveKeys(keys: ClusterKeys, link: Link["Service"]): void {
  link.handle(OfferKey, (key) => keys.hold(key))
  link.handle(FetchKey, (fingerprint) => keys.named(fingerprint) ?? null)
}

/** The servers that now have the key on disk. */
export async function offerKey(link: Link["Service"], servers: readonly string[], key: string): Promise<string[]> {
  const answers = await Promise.all(servers.map((server) => link.call(server, OfferKey, key, CALL)))
  return servers.filter((_, at) => answers[at]?._tag === "Success")
}

export async function fetchKey(
  link: Link["Service"],
  servers: readonly string[],
  fingerprint: string,
): Promise<string | undefined> {
  for (const server of servers) {
    const key = Result.getOrUndefined(await link.call(server, FetchKey, fingerprint, CALL))
    if (key && keyFingerprint(key) === fingerprint) return key
  }
  return undefined
}
