import * as Result from "effect/Result"
import { isLoopback } from "../../contract/join.ts"
import type { PullAuth } from "../../ports/vault.ts"

const TIMEOUT_MS = 8_000

type Verdict = Result.Result<string, string>

const isLocal = ({ hostname }: URL): boolean => hostname === "localhost" || isLoopback(hostname)

async function ask(url: URL, signal: AbortSignal, authorization?: string): Promise<Response> {
  const response = await fetch(url, { headers: authorization ? { authorization } : {}, redirect: "manual", signal })
  await response.body?.cancel()
  return response
}

/** Where a registry that hands out tokens wants the password. That is never in the clear off this host. */
function tokenServiceOf(challenge: string, registry: URL): URL | undefined {
  const { realm = "", service } = Object.fromEntries(
    Array.from(challenge.matchAll(/(\w+)="([^"]*)"/g), (m) => m.slice(1)),
  )
  const url = URL.canParse(realm) ? new URL(realm) : undefined
  if (service) url?.searchParams.set("service", service)
  return url && (url.protocol === "https:" || (isLocal(registry) && isLocal(url))) ? url : undefined
}

async function logIn(host: string, auth: Exclude<PullAuth, { type: "helper" }> | undefined): Promise<Verdict> {
  const signal = AbortSignal.timeout(TIMEOUT_MS)
  const registry = new URL(`https://${host === "docker.io" ? "registry-1.docker.io" : host}/v2/`)
  if (isLocal(registry)) registry.protocol = "http:"
  const greeting = await ask(registry, signal)
  if (greeting.ok) return Result.succeed(`${host} asks for no credentials.`)
  if (greeting.status !== 401) return Result.fail(`${host} answered ${greeting.status}, which a registry would not.`)
  const challenge = greeting.headers.get("www-authenticate") ?? ""
  const url = /^bearer/i.test(challenge) && auth?.type !== "token" ? tokenServiceOf(challenge, registry) : registry
  if (!url) return Result.fail(`${host} names no token service with TLS, so the credentials were not sent.`)
  const authorization =
    auth?.type === "basic"
      ? `Basic ${Buffer.from(`${auth.username}:${auth.password}`).toString("base64")}`
      : auth && `Bearer ${auth.token}`
  const { ok, status } = await ask(url, signal, authorization)
  const who = auth ? "the credentials" : "an anonymous caller"
  return ok ? Result.succeed(`${host} accepts ${who}.`) : Result.fail(`${host} refuses ${who} (${status}).`)
}

/** Goes as far as a pull does before it names an image. Like Docker, it speaks plain HTTP only to loopback. */
export async function tryLogin(host: string, auth: PullAuth | undefined): Promise<Verdict> {
  if (auth?.type === "helper")
    return Result.fail(
      `Each node runs its own helper. Try \`echo ${host} | docker-credential-${auth.helper} get\` there.`,
    )
  // An error's own message could quote a header.
  return logIn(host, auth).catch((error) => Result.fail(`Cannot reach ${host}: ${error.cause?.code ?? error.name}.`))
}
