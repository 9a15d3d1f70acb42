import { existsSync } from "node:fs"
import { join } from "node:path"
import type { Document } from "yaml"
import { ADMIN_CONFIG_FILE, devDataDir, userConfigPath } from "../contract/locations.ts"
import { Client } from "./client.ts"
import { editConfig, fieldsOf, readConfig, textOf, unusable } from "./config-file.ts"
import type { ClientOptions, Renew } from "./connection.ts"
import { runeError } from "./error.ts"

export interface ConnectOptions extends Partial<ClientOptions> {
  /** The path of a client config. */
  readonly config?: string
  /** One of its contexts, in place of `current-context`. */
  readonly context?: string
}

type Settings = Partial<ClientOptions>

/** A client for the cluster that the user's config and environment name. Options override both. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  return new Client(await resolveOptions(options))
}

export const configPath = (named?: string): string | undefined =>
  named ||
  process.env.RUNE_CLI_CONFIG ||
  [userConfigPath(), join(devDataDir(), ADMIN_CONFIG_FILE)].find((one) => existsSync(one))

export async function resolveOptions({ config, context, ...given }: ConnectOptions): Promise<ClientOptions> {
  const token = given.token || process.env.RUNE_TOKEN?.trim()
  // Another token must not fall back on the config's login when it is rejected.
  const fromToken: Settings = token ? { ...(await settingsOfToken(token)), renew: undefined } : {}
  const path = configPath(config)
  // A credential names its own cluster, which need not be the config's.
  const isComplete = fromToken.servers !== undefined || (token && given.servers && path && !existsSync(path))
  const fromFile = path && !isComplete ? await settingsOfFile(path, context) : {}
  const overrides = Object.entries({ ...given, token: undefined }).filter(([, value]) => value !== undefined)
  const settings: Settings = { ...fromFile, ...fromToken, ...Object.fromEntries(overrides) }

  const remedy = "Start one with `rune dev`, or set RUNE_CLI_CONFIG to the admin.yaml in a server's data directory."
  if (!settings.servers?.length) throw runeError("Unauthenticated", `No cluster is configured. ${remedy}`)
  if (!settings.token)
    throw runeError(
      "Unauthenticated",
      "There is no token. Run `rune login`, set RUNE_TOKEN, or name a config with RUNE_CLI_CONFIG.",
    )
  return { ...settings, servers: settings.servers, token: settings.token }
}

export async function settingsOfToken(token: string): Promise<Settings> {
  if (!token.startsWith("rune-")) return { token }
  const { credentialKindOf, decodeCredential } = await import("../contract/credential.ts")
  if (!credentialKindOf(token)) return { token }
  const decoded = decodeCredential(token, "api")
  if (decoded._tag === "Failure") throw runeError("Unauthenticated", decoded.failure.message)
  const { servers, caFingerprint, secret } = decoded.success
  return { servers, caFingerprint, token: secret }
}

/** The context that is wanted, or else the current one, with its name. */
export function contextIn(
  path: string,
  config: Document,
  wanted?: string,
): [string, Readonly<Record<string, unknown>>] {
  const file = fieldsOf(config.toJS())
  const contexts = fieldsOf(file.contexts)
  const names = Object.keys(contexts)
  const name = wanted ?? textOf(file["current-context"]) ?? (names.length === 1 ? names[0] : undefined)
  if (name === undefined) throw unusable(path, "has no current-context")
  if (!names.includes(name)) throw unusable(path, `has no context "${name}" (it has: ${names.join(", ") || "none"})`)
  return [name, fieldsOf(contexts[name])]
}

export async function settingsOfContext(context: Readonly<Record<string, unknown>>): Promise<Settings> {
  const fromToken = await settingsOfToken(textOf(context.token) ?? "")
  const servers = [context.server, context.servers, fromToken.servers].flat().flatMap((url) => textOf(url) ?? [])
  const [ca, caFingerprint, namespace] = [context.ca, context.caFingerprint, context.defaultNamespace].map(textOf)
  return { caFingerprint, ...fromToken, servers, ca, namespace }
}

export async function settingsOfFile(path: string, wanted?: string): Promise<Settings> {
  const [name, context] = contextIn(path, await readConfig(path), wanted)
  return {
    ...(await settingsOfContext(context)),
    renew: textOf(context.refreshToken) ? renewalIn(path, name, context.server) : undefined,
  }
}

/** A refresh token is spent once, under the config's lock. Whoever comes second finds the new pair there. */
const renewalIn =
  (path: string, name: string, server: unknown): Renew =>
  (rejected, exchange) =>
    editConfig(path, async (config) => {
      const [, context] = contextIn(path, config, name)
      const [token, spent] = [textOf(context.token), textOf(context.refreshToken)]
      if (!token || !spent || context.server !== server) throw unusable(path, `has another login for "${name}" now`)
      if (token !== rejected) return token
      const { accessToken, refreshToken } = await exchange(spent)
      config.setIn(["contexts", name, "token"], accessToken)
      config.setIn(["contexts", name, "refreshToken"], refreshToken)
      return accessToken
    })
