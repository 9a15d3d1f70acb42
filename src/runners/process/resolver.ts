import { chmod, readFile, writeFile } from "node:fs/promises"

export const RESOLVER_FILE = "resolv.conf"
export const HOST_RESOLV_CONF = "/etc/resolv.conf"

/** The host's resolver settings with the node's DNS server ahead of its own. Without any, there is nothing to cover. */
export async function writeResolver(path: string, gateway: string, namespace: string): Promise<void> {
  const lines = (await readFile(HOST_RESOLV_CONF, "utf8").catch(() => undefined))?.split("\n")
  if (!lines) return
  const domains = lines.findLast((line) => /^(search|domain)\s/.test(line))?.replace(/^\w+/, "") ?? ""
  const servers = lines.filter((line) => line.startsWith("nameserver"))
  const text = [`nameserver ${gateway}`, ...servers, `search ${namespace}.rune${domains}`, ""].join("\n")
  await writeFile(path, text)
  await chmod(path, 0o644)
}
