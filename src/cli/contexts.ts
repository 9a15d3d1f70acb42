import { existsSync, readFileSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { text } from "node:stream/consumers"
import type { Document } from "yaml"
import { configPath, settingsOfToken } from "../client/config.ts"
import { editConfig, fieldsOf } from "../client/config-file.ts"
import { Servers } from "../client/servers.ts"
import { isRefreshSecret } from "../contract/access.ts"
import { ADMIN_CONFIG_FILE, userConfigPath } from "../contract/locations.ts"
import { misuse } from "./failure.ts"

export interface ConfigOptions {
  readonly config?: string
  readonly context?: string
  readonly apiServer?: string
}

export interface ContextOptions extends ConfigOptions {
  readonly server?: string
  readonly token?: string
  readonly tokenFile?: string
  readonly tokenStdin?: boolean
  readonly caFile?: string
  readonly defaultNamespace?: string
}

export type Context = Readonly<Record<string, unknown>>

export const readablePath = ({ config }: ConfigOptions): string => configPath(config) ?? userConfigPath()

/** Edits the user's own config. A server rewrites the one in its data directory. */
export function editOwnConfig<Value>(
  { config }: ConfigOptions,
  edit: (config: Document, path: string) => Value | Promise<Value>,
): Promise<Value> {
  const path = config || process.env.RUNE_CLI_CONFIG || userConfigPath()
  if (basename(path) === ADMIN_CONFIG_FILE && existsSync(join(dirname(path), "identity.json")))
    throw misuse(`${path} belongs to its server, which would undo the change. Name another file with --config.`)
  return editConfig(path, (document) => edit(document, path))
}

export const contextsIn = (config: Document): Context => fieldsOf(fieldsOf(config.toJS()).contexts)

export async function tokenGiven({ token, tokenFile, tokenStdin }: ContextOptions): Promise<string | undefined> {
  const given = tokenStdin
    ? await text(process.stdin)
    : tokenFile === undefined
      ? token
      : readFileSync(tokenFile, "utf8")
  if (given?.trim() === "") throw misuse("The token is empty.")
  return given?.trim()
}

/** A context with the flags applied. Another server gets nothing of the old one's: neither its CA nor its token. */
export async function revised(old: Context, token: string | undefined, options: ContextOptions): Promise<Context> {
  const { caFile, defaultNamespace = old.defaultNamespace } = options
  const credential = token === undefined ? undefined : await settingsOfToken(token)
  const named = [options.server ?? options.apiServer ?? [], credential?.servers ?? []].flat()
  const [server = old.server, ...others] = named.length > 0 ? new Servers(named).all : []
  if (!server) throw misuse("Which server? Give --server, or a credential from `rune admin token create`.")
  const secret = credential?.token
  return {
    ...(server === old.server && !credential?.servers ? old : {}),
    server,
    ...(others.length > 0 && { servers: others }),
    ...(credential?.caFingerprint && { caFingerprint: credential.caFingerprint }),
    ...(caFile !== undefined && { ca: readFileSync(caFile, "utf8") }),
    // A refresh token is rejected as a bearer's, and the first call then exchanges it.
    ...(secret && { token: secret, refreshToken: isRefreshSecret(secret) ? secret : undefined }),
    defaultNamespace,
  }
}

export function saveContext(config: Document, name: string, context: Context): void {
  const contexts = config.get("contexts")
  if (typeof contexts !== "object" || contexts === null) config.set("contexts", config.createNode({}))
  config.setIn(["contexts", name], config.createNode(context))
}
