import type { RegistryAuth } from "../../../domain/registry/auth-spec.ts"
import { Failure, misuse } from "../failure.ts"
import { print } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { readLine } from "../values.ts"

interface Options extends SessionOptions, Omit<RegistryAuth, "type" | "fromSecret"> {
  readonly name?: string
  readonly registry?: string
  readonly type?: string
  readonly passwordFile?: string
  readonly tokenFile?: string
  readonly fromSecret?: string
}

function nameIn(argument: string | undefined, { name }: Options): string {
  if ((argument === undefined) === (name === undefined)) throw misuse("Name the registry, once.")
  return argument ?? name ?? ""
}

/** What the flags say about credentials. Those of the same type fill in from `earlier`. */
async function authOf(options: Options, earlier?: RegistryAuth): Promise<RegistryAuth | undefined> {
  const { type, username, helper, region, passwordFile, tokenFile } = options
  const password = passwordFile === undefined ? options.password : await readLine(passwordFile)
  const token = tokenFile === undefined ? options.token : await readLine(tokenFile)
  if (password === "" || token === "") throw misuse("The password or token is empty.")
  const [, namespace, name] = /^(?:([^/]*)\/)?(.*)$/s.exec(options.fromSecret ?? "") ?? []
  const fromSecret = options.fromSecret === undefined ? undefined : { namespace, name }
  const fields = Object.entries({ username, password, token, helper, region, fromSecret })
  const given = Object.fromEntries(fields.filter(([, value]) => value !== undefined))
  const isBare = Object.keys(given).length === 0
  if (type === "anonymous" && !isBare) throw misuse("--type anonymous takes no credentials.")
  if (type === "anonymous") return undefined
  if (type === undefined && isBare) return earlier
  const keepsName = password !== undefined && earlier?.username !== undefined
  const impliedType = type ?? (region === undefined ? undefined : "ecr")
  return { type: impliedType, ...(keepsName && { username: earlier.username }), ...given } as RegistryAuth
}

export async function add(argument: string | undefined, options: Options): Promise<void> {
  const [name, { registry }] = [nameIn(argument, options), options]
  if (registry === undefined) throw misuse("Give the registry's host with --registry.")
  const spec = { name, registry, auth: await authOf(options) }
  await (await clientFor(options)).apply("registries", spec, { ifGeneration: 0 })
  print(`registry ${name} created`)
}

/** A stored password never moves to another host or user: the server asks for it again. */
export async function update(argument: string | undefined, options: Options): Promise<void> {
  const [name, client] = [nameIn(argument, options), await clientFor(options)]
  const earlier = await client.get("registries", name)
  const spec = { name, registry: options.registry ?? earlier.registry, auth: await authOf(options, earlier.auth) }
  const { impacts } = await client.apply("registries", spec, { ifGeneration: earlier.generation })
  print(`registry ${name} ${impacts[0]?.action}`)
}

export async function test(name: string, options: SessionOptions & { readonly host?: string }): Promise<void> {
  const { ok, message } = await (await clientFor(options)).secrets.testRegistry(name, options.host)
  if (!ok) throw new Failure(message)
  print(message)
}
