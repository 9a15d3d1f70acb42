import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { resolveOptions } from "../client/config.ts"
import { Client, type ClientOptions } from "../client/index.ts"
import { cacheDir } from "../contract/locations.ts"

/** Long enough for a server that is just starting to listen. */
const FIRST_CONTACT_MS = 750

export interface SessionOptions {
  readonly config?: string
  readonly context?: string
  readonly apiServer?: string
  readonly namespace?: string
}

const settingsFor = ({ config, context, apiServer, namespace }: SessionOptions): Promise<ClientOptions> =>
  resolveOptions({ config, context, namespace, servers: apiServer === undefined ? undefined : [apiServer] })

export const clientWith = (settings: ClientOptions): Client =>
  new Client({ ...settings, ...serverMemory(settings), firstContactMs: FIRST_CONTACT_MS })

export const clientFor = async (options: SessionOptions = {}): Promise<Client> => clientWith(await settingsFor(options))

/** Files can be read and checked where there is no config. */
export const configuredNamespace = (options: SessionOptions): Promise<string | undefined> =>
  settingsFor(options).then(
    ({ namespace }) => namespace,
    () => undefined,
  )

/** Keeps the cluster's other servers between runs, so that a config that names only a dead one still works. */
function serverMemory({ servers, ca, caFingerprint }: ClientOptions): Partial<ClientOptions> {
  const path = join(cacheDir(), "servers", `${encodeURIComponent(servers[0] ?? "")}.json`)
  // Another cluster may come to live at the same address.
  const cluster = ca ?? caFingerprint ?? ""
  const remembered = ifPossible(() => JSON.parse(readFileSync(path, "utf8")))
  const isValid = remembered?.cluster === cluster && Array.isArray(remembered.servers)
  const knownServers: readonly string[] = isValid ? remembered.servers : servers
  const onServers = (urls: readonly string[]): void => {
    if (urls.join() === knownServers.join()) return
    ifPossible(() => {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
      writeFileSync(path, JSON.stringify({ cluster, servers: urls }))
    })
  }
  return { knownServers, onServers }
}

/** A cache that is missing, damaged or read-only is no reason to fail. */
function ifPossible<Value>(action: () => Value): Value | undefined {
  try {
    return action()
  } catch {
    return undefined
  }
}
