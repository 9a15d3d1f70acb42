import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { ADMIN_CONFIG_FILE, devDataDir, userConfigPath } from "../contract/locations.ts"
import { Client } from "./client.ts"
import type { ClientOptions } from "./connection.ts"
import { messageOf, type RuneError, runeError } from "./error.ts"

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

export async function resolveOptions({ config, context, ...given }: ConnectOptions): Promise<ClientOptions> {
  const token = given.token || process.env.RUNE_TOKEN?.trim()
  const fromToken = token ? await settingsOfToken(token) : {}
  const named = config || process.env.RUNE_CLI_CONFIG
  const path = named || [userConfigPath(), join(devDataDir(), ADMIN_CONFIG_FILE)].find((one) => existsSync(one))
  // A credential names its own cluster, which need not be the config's.
  const isComplete = fromToken.servers !== undefined || (token && given.servers && path && !existsSync(path))
  const fromFile = path && !isComplete ? await settingsOfFile(path, context) : {}
  const overrides = Object.entries({ ...given, token: undefined }).filter(([, value]) => value !== undefined)
  const settings: Settings = { ...fromFile, ...fromToken, ...Object.fromEntries(overrides) }

  const remedy = "Start one with `rune dev`, or set RUNE_CLI_CONFIG to the admin.yaml in a server's data directory."
  if (!settings.servers?.length) throw runeError("Unauthenticated", `No cluster is configured. ${remedy}`)
  if (!settings.token)
    throw runeError("Unauthenticated", "There is no token. Set RUNE_TOKEN, or name a config with RUNE_CLI_CONFIG.")
  return { ...settings, servers: settings.servers, token: settings.token }
}

async function settingsOfToken(token: string): Promise<Settings> {
  if (!token.startsWith("rune-")) return { token }
  const { credentialKindOf, decodeCredential } = await import("../contract/credential.ts")
  if (!credentialKindOf(token)) return { token }
  const decoded = decodeCredential(token, "api")
  if (decoded._tag === "Failure") throw runeError("Unauthenticated", decoded.failure.message)
  const { servers, caFingerprint, secret } = decoded.success
  return { servers, caFingerprint, token: secret }
}

const fieldsOf = (value: unknown): Readonly<Record<string, unknown>> => (typeof value === "object" ? { ...value } : {})
const textOf = (value: unknown): string | undefined => (typeof value === "string" && value.trim()) || undefined

async function settingsOfFile(path: string, wanted?: string): Promise<Settings> {
  const unusable = (why: string): RuneError => runeError("Unauthenticated", `The client config ${path} ${why}.`)
  const { parseDocument } = (await import("yaml")).default
  let text: string
  try {
    text = readFileSync(path, "utf8")
  } catch (error) {
    throw unusable(`cannot be read: ${messageOf(error)}`)
  }
  const document = parseDocument(text, { schema: "failsafe" })
  // The parser's own message quotes the line, which may hold a token.
  if (document.errors[0]) throw unusable(`is not valid YAML, at line ${document.errors[0].linePos?.[0].line}`)

  const file = fieldsOf(document.toJS())
  const contexts = fieldsOf(file.contexts)
  const names = Object.keys(contexts)
  const name = wanted ?? textOf(file["current-context"]) ?? (names.length === 1 ? names[0] : undefined)
  if (name === undefined) throw unusable("has no current-context")
  if (!names.includes(name)) throw unusable(`has no context "${name}" (it has: ${names.join(", ") || "none"})`)

  const context = fieldsOf(contexts[name])
  const fromToken = await settingsOfToken(textOf(context.token) ?? "")
  const servers = [context.server, context.servers, fromToken.servers].flat().flatMap((url) => textOf(url) ?? [])
  return { ...fromToken, servers, ca: textOf(context.ca), namespace: textOf(context.defaultNamespace) }
}
