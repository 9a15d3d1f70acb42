import { randomBytes } from "node:crypto"
import { type Client, isProblem, type Plural, type TokenRequest } from "../../client/index.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { writeAtomically } from "../../contract/atomic-write.ts"
import { EXIT, Failure } from "../failure.ts"
import { note, print } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"

interface TokenOptions extends SessionOptions {
  readonly name?: string
  readonly subjectId?: string
  readonly policy?: readonly string[]
  readonly refresh?: boolean
  readonly ttl?: number
  readonly description?: string
  readonly outFile?: string
}

type Subject = Required<Pick<TokenRequest, "subjectType" | "subjectId">>

const subjectIn = (word: string): Subject => ({
  subjectType: word.startsWith("service:") ? "service" : "user",
  subjectId: word.replace(/^(user|service):/, ""),
})

const unique = (stem: string): string => `${stem.slice(0, 56).replace(/-$/, "")}-${randomBytes(3).toString("hex")}`

async function issue(client: Client, subject: Subject, options: TokenOptions): Promise<void> {
  const { policy: policies, refresh, ttl, description, outFile } = options
  const name = options.name ?? unique(subject.subjectId)
  const kind = refresh ? "refresh" : "static"
  const terms = {
    ...subject,
    name,
    kind,
    policies,
    description,
    lifetimeSeconds: ttl && Math.ceil(ttl / 1000),
  } as const
  // Asked for only once the file is open, so that no token is issued that cannot be saved.
  async function* credential(): AsyncGenerator<Buffer> {
    yield Buffer.from(`${(await client.access.issueToken(terms)).credential}\n`)
  }
  if (outFile === undefined) for await (const line of credential()) process.stdout.write(line)
  else await writeAtomically(outFile, credential(), 0o600)
  const holder = `${subject.subjectType}:${subject.subjectId}`
  note(`The credential acts as ${holder}, and is not shown again. \`rune admin token revoke ${name}\` ends it.`)
}

/** A misspelt `--name` must not hand out the caller's rights, so the caller is the subject only if nobody is named. */
export async function createToken(options: TokenOptions): Promise<void> {
  const client = await clientFor(options)
  const { subjectId, name, policy } = options
  const subject = subjectId ?? name ?? (policy ? unique("user") : (await client.access.whoami()).actor)
  await issue(client, subjectIn(subject), options).catch((error: unknown) => {
    if (!isProblem(error, "NotFound")) throw error
    throw new Failure(`${error.message} Create it with --policy, or name another with --subject-id.`, EXIT.notFound)
  })
}

export async function createService(
  name: string,
  options: TokenOptions & { readonly permissions: "cast" | "read" | "admin" },
): Promise<void> {
  const { permissions, namespace, description } = options
  const client = await clientFor(options)
  await client.submit({ type: "CreateServiceAccount", name, permissions, namespace, description })
  note(`serviceaccount ${name} created`)
  await issue(client, { subjectType: "service", subjectId: name }, options)
}

export async function createUser(
  name: string,
  options: SessionOptions & { readonly email?: string; readonly policy?: readonly string[] },
): Promise<void> {
  const spec = { name, email: options.email, policies: options.policy }
  await (await clientFor(options)).apply("users", spec, { ifGeneration: 0 })
  print(`user ${name} created`)
}

async function changePolicies(
  word: string,
  options: SessionOptions,
  change: (policies: readonly string[]) => readonly string[],
): Promise<void> {
  const { subjectType, subjectId } = subjectIn(word)
  const plural = subjectType === "user" ? "users" : "serviceaccounts"
  const client = await clientFor(options)
  const { id: _, createdAt: __, metadata, ...spec } = await client.get(plural, subjectId)
  const policies = change(spec.policies)
  await client.apply(plural, { ...spec, policies }, { ifGeneration: metadata.generation })
  print(`${KIND_FACTS[plural].name} ${subjectId} has ${policies.join(", ") || "no policy"}`)
}

export const attach = (policy: string, subject: string, options: SessionOptions): Promise<void> =>
  changePolicies(subject, options, (held) => [...new Set([...held, policy])])

/** A misspelt name must not pass for a right taken away. */
export const detach = (policy: string, subject: string, options: SessionOptions): Promise<void> =>
  changePolicies(subject, options, (held) => {
    if (!held.includes(policy)) throw new Failure(`${subject} does not have the policy "${policy}".`, EXIT.notFound)
    return held.filter((name) => name !== policy)
  })

export async function remove(plural: Plural, name: string, options: SessionOptions): Promise<void> {
  await (await clientFor(options)).delete(plural, name)
  print(`${KIND_FACTS[plural].name} ${name} ${plural === "tokens" ? "revoked" : "deleted"}`)
}
