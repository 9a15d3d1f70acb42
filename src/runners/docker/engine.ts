import { createInterface } from "node:readline"
import type { Readable } from "node:stream"
import type Docker from "dockerode"
import { REDACTED } from "../../../domain/core/fields.ts"
import { CREDENTIAL_NAME } from "../../../domain/volume/credentials.ts"
import { messageOf } from "../../contract/thrown.ts"
import { LONGEST_TIMER_MS } from "../../ports/time.ts"
import { codeOf } from "../faults.ts"

/** The newest API that this code was written against, that of Docker 29. */
const NEWEST_API_MINOR = 52
const PROBE_TIMEOUT_MS = 3_000
export const CALL_TIMEOUT_MS = 120_000

/** Makes a client for the engine, with these options on top of those that say where it is. */
export type Dial = (options: Docker.DockerOptions) => Docker

interface Modem {
  readonly host?: string
  readonly port?: string
  getSocketPath(): Promise<string> | undefined
}

export const statusOf = (error: unknown): number | undefined => (error as { statusCode?: number }).statusCode

/** A `catch` handler for answers that are no failure, such as 404 to a removal. */
export const tolerate =
  (...statuses: readonly number[]) =>
  (error: unknown): undefined => {
    if (!statuses.includes(statusOf(error) ?? 0)) throw error
    return undefined
  }

/** The engine quotes the options of a mount that fails, and then gives the cause after a colon. */
const MOUNT_CREDENTIAL = new RegExp(`(?<=${CREDENTIAL_NAME}=)(?:(?!: [^:]*$)[^,]|,,)+`, "gi")

/** The engine's own words, without what the client puts before them. */
export const complaintOf = (error: unknown): string =>
  messageOf(error)
    .replace(/^\(HTTP code \d+\) .*? - /, "")
    .replace(/[\s.]+$/, "")
    .replace(MOUNT_CREDENTIAL, REDACTED)

/** Without a limit, a call that a dying engine half answered would never settle. */
export const inTime = (timeoutMs = CALL_TIMEOUT_MS): { abortSignal: AbortSignal } => ({
  abortSignal: AbortSignal.timeout(Math.min(timeoutMs, LONGEST_TIMER_MS)),
})

interface Request {
  readonly method: "GET" | "POST"
  readonly path: string
  readonly query?: object
  readonly body?: object
  readonly authconfig?: object
  readonly signal: AbortSignal
}

/** An answer as a stream. The client's own methods would gather some of them in memory. */
export const openStream = (
  docker: Docker,
  { method, path, query = {}, body = {}, authconfig, signal }: Request,
): Promise<Readable> =>
  new Promise((resolve, reject) => {
    const options = { _query: query, _body: body }
    const request = {
      method,
      path: `${path}?`,
      options,
      authconfig,
      abortSignal: signal,
      isStream: true,
      statusCodes: { 200: true },
    }
    docker.modem.dial(request, (error, stream) => (error ? reject(error) : resolve(stream as Readable)))
  })

export async function* jsonLines<Item>(input: Readable): AsyncIterable<Item> {
  for await (const line of createInterface({ input })) if (line !== "") yield JSON.parse(line)
}

export type ImageInfo = Docker.ImageInspectInfo & { readonly Descriptor?: unknown }

export async function inspectImage(docker: Docker, image: string): Promise<ImageInfo | undefined> {
  const request = { method: "GET", path: `/images/${image}/json`, signal: inTime().abortSignal } as const
  // 400 is a name that the engine cannot parse, which a pull then explains.
  const answer = await openStream(docker, request).catch(tolerate(400, 404))
  if (answer) for await (const info of jsonLines<ImageInfo>(answer)) return info
  return undefined
}

export const isLoopback = (host: string): boolean => /^(localhost|127\.[\d.]+|\[?::1\]?)$/.test(host)

export function isRemote(docker: Docker): boolean {
  const { host } = docker.modem as unknown as Modem
  return Boolean(host) && !isLoopback(host ?? "")
}

const minorOf = (version: string | undefined): number => Number(version?.split(".")[1] ?? 0)

/** A client that speaks the newest API that both sides know. */
export async function negotiate(dial: Dial, timeout = PROBE_TIMEOUT_MS): Promise<Docker> {
  // An engine that is shutting down still answers on open connections, with errors that look like the instance's.
  const headers = { Connection: "close" }
  const engine = await dial({ headers, timeout }).version()
  const minor = Math.max(minorOf(engine.MinAPIVersion), Math.min(minorOf(engine.ApiVersion), NEWEST_API_MINOR))
  return dial({ headers, version: `v1.${minor}` })
}

async function addressOf(dial: Dial): Promise<string> {
  const modem = dial({}).modem as unknown as Modem
  return (await modem.getSocketPath()) ?? [modem.host, modem.port].filter(Boolean).join(":")
}

/** Why the engine cannot be used, and the remedy. */
export async function explainOutage(dial: Dial, error: unknown): Promise<string> {
  const address = await addressOf(dial).catch(() => undefined)
  if (address === undefined) return "DOCKER_HOST or DOCKER_CERT_PATH is not valid: correct or unset it"
  switch (codeOf(error)) {
    case "ENOENT":
    case "ECONNREFUSED":
      return `no Docker engine at ${address}: start one, or set DOCKER_HOST`
    case "EACCES":
    case "EPERM":
      return `permission denied on ${address}: add this user to the docker group`
    default:
      return `the Docker engine at ${address} does not answer (${complaintOf(error).slice(0, 200)}): restart it`
  }
}
