import type { IncomingMessage } from "node:http"
import { ACCESS_PATHS, type TokenPair } from "../contract/access.ts"
import { INDEX_HEADER, SERVERS_HEADER } from "../contract/api.ts"
import { type Carrier, type Effort, type Indexed, pause } from "./carrier.ts"
import { isProblem, isTransient, mayHaveApplied, RuneError, runeError } from "./error.ts"
import { Servers } from "./servers.ts"
import {
  BrokenOff,
  parseJson,
  type Request,
  readProblem,
  readText,
  Transport,
  type Trust,
  Unreachable,
} from "./transport.ts"

export type { Effort, Indexed }

const DEFAULT_TIMEOUT_MS = 10_000

/** The share of the timeout that one silent server may use up when there are others to try. */
const SHARE_PER_SERVER = 0.35

/** Gives an access token in place of the one that was rejected. `exchange` spends a refresh token for a new pair. */
export type Renew = (rejected: string, exchange: (refreshToken: string) => Promise<TokenPair>) => Promise<string>

export interface ClientOptions extends Trust {
  /** At least one. The client learns the others from the cluster. */
  readonly servers: readonly string[]
  readonly token: string
  /** With it, a call whose token is rejected is tried once more. */
  readonly renew?: Renew
  /** For calls that name none. The default is `default`. */
  readonly namespace?: string
  /** How long a call is retried across servers and elections. The default is 10 seconds. */
  readonly timeoutMs?: number
  /** Give up sooner than that while no server has ever accepted a connection. */
  readonly firstContactMs?: number
  /** What `onServers` was told in an earlier run. */
  readonly knownServers?: readonly string[]
  readonly onServers?: (urls: readonly string[]) => void
}

/** One try on one server. */
export interface Attempt {
  readonly server: string
  send(request: Request): Promise<IncomingMessage>
}

export const FATES = {
  "not-applied": "The change was not applied.",
  unknown: "The change may or may not have been applied: check before you repeat it.",
} as const

/** Carries calls to whichever server can answer them. */
export class Connection implements Carrier {
  readonly servers: Servers
  readonly timeoutMs: number
  readonly #options: ClientOptions
  readonly #transport: Transport
  #token: string
  #renewal: Promise<string> | undefined
  #hasConnected = false
  #askForServersAt = 0

  constructor(options: ClientOptions) {
    if (!/^[!-~]+$/.test(options.token))
      throw runeError("Unauthenticated", "The token is empty, or has spaces or characters that no token has.")
    this.servers = new Servers(options.servers)
    this.servers.learn(options.knownServers ?? [])
    this.timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS
    this.#options = options
    this.#token = options.token
    this.#transport = new Transport(options)
  }

  json<Value>(request: Request, effort: Effort = {}): Promise<Indexed<Value>> {
    const isWrite = request.method === "POST"
    return this.persist({ isWrite, signal: request.signal, ...effort }, async ({ server, send }) => {
      const response = await send(request)
      const value = parseJson<Value>(server, await readText(server, response))
      return { value, index: Number(response.headers[INDEX_HEADER] ?? 0) }
    })
  }

  /** Retries until the response has begun. From then on the server may be silent for `silenceMs`, or 0 for ever. */
  stream(request: Request, silenceMs: number, effort?: Effort): Promise<{ server: string; response: IncomingMessage }> {
    return this.persist({ signal: request.signal, ...effort }, async ({ server, send }) => ({
      server,
      response: (await send(request)).setTimeout(silenceMs),
    }))
  }

  /** Repeats the work on one server after another, until it succeeds, is refused for good, or runs out of time. */
  async persist<Value>(effort: Effort, work: (attempt: Attempt) => Promise<Value>): Promise<Value> {
    const { extraMs = 0, signal } = effort
    const startedAt = performance.now()
    const elapsedMs = (): number => performance.now() - startedAt
    const failures = new Map<string, RuneError>()
    let isInDoubt = false
    for (let tries = 1; ; tries++) {
      const server = this.servers.current
      const share = this.servers.all.length > 1 ? SHARE_PER_SERVER : 1
      const silenceMs = Math.ceil(this.timeoutMs * share + extraMs)
      try {
        return await work({ server, send: (request) => this.#sendRenewing(server, request, silenceMs) })
      } catch (error) {
        signal?.throwIfAborted()
        if (!(error instanceof RuneError)) throw error
        if (!isTransient(error.problem)) throw effort.isWrite && isInDoubt ? withFate(error, "unknown") : error
        isInDoubt ||= mayHaveApplied(error.problem)
        this.#hasConnected ||= !(error instanceof Unreachable)
        failures.set(server, error)
      }
      this.servers.moveOnFrom(server)
      this.#askForServersAt = 0
      const rounds = tries / this.servers.all.length
      const isHopeless = !this.#hasConnected && rounds >= 1 && elapsedMs() >= (this.#options.firstContactMs ?? Infinity)
      if (isHopeless || elapsedMs() >= this.timeoutMs + extraMs) {
        const error = summarise([...failures.values()], effort.advice)
        throw effort.isWrite ? withFate(error, isInDoubt ? "unknown" : "not-applied") : error
      }
      if (Number.isInteger(rounds)) await pause(rounds)
    }
  }

  close(): void {
    this.#transport.close()
  }

  async #sendRenewing(server: string, request: Request, silenceMs: number): Promise<IncomingMessage> {
    const { renew } = this.#options
    const sent = this.#token
    try {
      return await this.#send(server, request, silenceMs)
    } catch (error) {
      if (!renew || !isProblem(error, "Unauthenticated")) throw error
    }
    if (sent === this.#token) {
      this.#renewal ??= renew(sent, (refreshToken) => this.#exchange(server, refreshToken, silenceMs)).finally(() => {
        this.#renewal = undefined
      })
      this.#token = await this.#renewal
    }
    return this.#send(server, request, silenceMs)
  }

  async #exchange(server: string, refreshToken: string, silenceMs: number): Promise<TokenPair> {
    const request = { method: "POST", path: ACCESS_PATHS.refresh, body: JSON.stringify({ refreshToken }) } as const
    try {
      return parseJson(server, await readText(server, await this.#send(server, request, silenceMs)))
    } catch (error) {
      // Whatever became of the exchange, the call that needed it was turned away.
      throw error instanceof RuneError ? new RuneError({ ...error.problem, fate: "not-applied" }) : error
    }
  }

  async #send(server: string, request: Request, silenceMs: number): Promise<IncomingMessage> {
    const headers = {
      authorization: `Bearer ${this.#token}`,
      ...(request.body === undefined ? {} : { "content-type": "application/json" }),
      ...(performance.now() >= this.#askForServersAt ? { [SERVERS_HEADER]: "?" } : {}),
      ...request.headers,
    }
    const response = await this.#transport.send(server, { ...request, headers }, silenceMs)
    this.#hasConnected = true
    const named = response.headers[SERVERS_HEADER]
    if (typeof named === "string" && named !== "") {
      const learned = this.servers.learn(named.split(" "), server)
      this.#askForServersAt = performance.now() + this.timeoutMs
      this.#options.onServers?.(learned)
    }
    if ((response.statusCode ?? 0) >= 300) throw new RuneError(await readProblem(server, response))
    return response
  }
}

const withFate = ({ problem }: RuneError, fate: keyof typeof FATES): RuneError =>
  new RuneError({ ...problem, fate, detail: `${problem.detail} ${FATES[fate]}` })

/** What a server said tells more than a connection that failed. */
function summarise(failures: readonly RuneError[], advice?: string): RuneError {
  const reached = failures.filter((failure) => !(failure instanceof Unreachable))
  const answer = (reached.find((failure) => !(failure instanceof BrokenOff)) ?? reached[0])?.problem
  if (!answer) {
    const remedy = "Start one with `rune dev` or `rune server`, or check the address and the CA in your config."
    const tried = failures.map(({ message }) => message).join(", ")
    return runeError("NoQuorum", `No server can be reached: ${tried}. ${remedy}`)
  }
  const needsAdvice = advice !== undefined && answer.title === "NoQuorum" && !answer.detail.includes("--stale")
  return new RuneError(needsAdvice ? { ...answer, detail: `${answer.detail} ${advice}` } : answer)
}
