import type { Right } from "../../../domain/access/model.ts"
import { contextIn, settingsOfContext, settingsOfFile } from "../../client/config.ts"
import { fieldsOf } from "../../client/config-file.ts"
import { isProblem, type Renew, type Whoami } from "../../client/index.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import {
  type ConfigOptions,
  type ContextOptions,
  contextsIn,
  editOwnConfig,
  revised,
  saveContext,
  tokenGiven,
} from "../contexts.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { type Format, note, print, printData } from "../output.ts"
import { clientFor, clientWith, type SessionOptions } from "../session.ts"
import { type Column, table } from "../table.ts"

export async function login(
  given: string | undefined,
  options: ContextOptions & { readonly verify: boolean },
): Promise<void> {
  const name = given ?? options.context ?? "default"
  const credential = (await tokenGiven(options)) ?? process.env.RUNE_TOKEN?.trim()
  if (!credential) throw misuse("Give the credential with --token-stdin, --token-file or --token.")
  const caller = await editOwnConfig(options, async (config) => {
    let context = await revised(fieldsOf(contextsIn(config)[name]), credential, options)
    const renew: Renew = async (spent, exchange) => {
      const { accessToken: token, refreshToken } = await exchange(spent)
      context = { ...context, token, refreshToken }
      return token
    }
    const settings = { servers: [], token: "", ...(await settingsOfContext(context)) }
    const client = clientWith({ ...settings, renew: context.refreshToken ? renew : undefined })
    const caller = options.verify ? await client.access.whoami() : undefined
    saveContext(config, name, context)
    config.set("current-context", name)
    return caller
  })
  print(`context ${name} is current${caller ? `, as ${caller.actor}` : ""}`)
}

/** A static token may be in use elsewhere, so it is revoked only on request. */
export async function logout(
  given: string | undefined,
  options: ConfigOptions & { readonly revoke?: boolean },
): Promise<void> {
  const { path, name } = await editOwnConfig(options, (config, path) => ({
    path,
    name: contextIn(path, config, given ?? options.context)[0],
  }))
  const { servers = [], token, ...settings } = await settingsOfFile(path, name)
  if (!token) return note(`context ${name} is not logged in`)
  const isRevoked = options.revoke || settings.renew !== undefined
  const client = clientWith({ ...settings, token, servers: options.apiServer ? [options.apiServer] : servers })
  if (isRevoked)
    await client.submit({ type: "SignOut" }).catch((error: unknown) => {
      if (!isProblem(error, "Unauthenticated")) throw error
    })
  await editOwnConfig(options, (config) => {
    for (const key of ["token", "refreshToken"]) config.deleteIn(["contexts", name, key])
  })
  print(`context ${name} is logged out, and its token is ${isRevoked ? "revoked" : "forgotten but still valid"}`)
}

const RULE_COLUMNS: readonly Column<Whoami["rules"][number]>[] = [
  ["RESOURCE", ({ resource }) => resource],
  ["NAMESPACE", ({ namespace }) => namespace || "*"],
  ["VERBS", ({ verbs }) => verbs.join(",")],
]

export async function whoami(options: SessionOptions & { readonly output: Format }): Promise<void> {
  const client = await clientFor(options)
  const caller = await client.access.whoami()
  if (options.output !== "table") return printData(caller, options.output)
  const { actor, policies, rules, token } = caller
  print(`${actor} at ${client.server}`)
  print(`Token: ${token.name} (${token.kind}, ${token.expiresAt ? `expires at ${token.expiresAt}` : "never expires"})`)
  print(`Policies: ${policies.join(", ") || "none"}`)
  if (rules.length > 0) print(`\n${table(RULE_COLUMNS, rules)}`)
}

export async function canI(
  verb: Right["verb"],
  word: string,
  options: SessionOptions & { readonly allNamespaces?: boolean },
): Promise<void> {
  const client = await clientFor(options)
  const [resource = word, facts] =
    Object.entries(KIND_FACTS).find(([plural, { name, aliases }]) => [plural, name, ...aliases].includes(word)) ?? []
  const isNamespaced = facts?.namespaced ?? ["logs", "*"].includes(resource)
  const namespace = isNamespaced && !options.allNamespaces ? client.namespace : options.namespace
  if (facts && !isNamespaced && resource !== "namespaces" && namespace) throw misuse(`${resource} are in no namespace.`)
  const isAllowed = await client.access.canI(verb, resource, namespace)
  print(isAllowed ? "yes" : "no")
  if (!isAllowed) throw new Failure("", EXIT.denied)
}
