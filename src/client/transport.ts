import { Agent, type IncomingMessage, request } from "node:http"
import { type Problem, type ProblemReason, problem, STATUS_OF } from "../contract/problem.ts"
import { messageOf } from "../contract/thrown.ts"
import { BrokenOff, parseJson, queryString, type Request } from "./carrier.ts"
import { RuneError } from "./error.ts"

export { BrokenOff, parseJson, type Request }

const CONNECT_TIMEOUT_MS = 2_000

/** Without either, a server's certificate is checked against the system's authorities. */
export interface Trust {
  /** The cluster's CA certificate, as PEM text. */
  readonly ca?: string
  /** The SHA-256 of that certificate, in hex. */
  readonly caFingerprint?: string
}

/** No connection was made, so nothing was sent. */
export class Unreachable extends RuneError {
  constructor(server: string, cause: string) {
    super(problem("NoQuorum", `${server} (${cause.replace(/^connect (E[A-Z]+) .*/, "$1")})`, { fate: "not-applied" }))
  }
}

export const readText = (server: string, response: IncomingMessage): Promise<string> =>
  new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    response.on("data", (chunk: Buffer) => chunks.push(chunk))
    response.on("end", () => resolve(Buffer.concat(chunks).toString()))
    response.on("error", (error) => reject(new BrokenOff(server, error)))
  })

/** A proxy in front of a server answers in words of its own. */
export async function readProblem(server: string, response: IncomingMessage): Promise<Problem> {
  const text = await readText(server, response)
  const document = response.headers["content-type"]?.includes("json") && parseJson<Problem | null>(server, text)
  if (document && document.title in STATUS_OF) return document
  const status = response.statusCode === 502 || response.statusCode === 504 ? 503 : response.statusCode
  const title = (Object.keys(STATUS_OF) as ProblemReason[]).find((reason) => STATUS_OF[reason] === status)
  return problem(title ?? "Internal", `${server} answered ${response.statusCode} ${response.statusMessage}.`)
}

/** Sends one request to one server, on connections that are kept open. */
export class Transport {
  readonly #trust: Trust
  readonly #plain = new Agent({ keepAlive: true })
  #secure: Agent | undefined

  constructor(trust: Trust) {
    this.#trust = trust
  }

  /** Gives the response once its headers are in. The call breaks off whenever the server is silent for too long. */
  async send(server: string, call: Request, silenceMs: number): Promise<IncomingMessage> {
    const isSecure = server.startsWith("https:")
    const agent = isSecure ? await this.#secureAgent(server) : this.#plain
    return new Promise((resolve, reject) => {
      const { method, path, query, headers, body, signal } = call
      const sent = request(server + path + queryString(query), { method, headers, agent, signal })
      let response: IncomingMessage | undefined
      let isConnected = false
      const connecting = setTimeout(() => sent.destroy(new Error("timed out")), CONNECT_TIMEOUT_MS)
      const connected = (): void => {
        isConnected = true
        clearTimeout(connecting)
        sent.setTimeout(silenceMs, () => (response ?? sent).destroy(new Error("it went silent")))
      }
      sent.on("socket", (socket) =>
        sent.reusedSocket ? connected() : socket.once(isSecure ? "secureConnect" : "connect", connected),
      )
      sent.on("response", (incoming) => {
        response = incoming
        resolve(incoming)
      })
      sent.on("upgrade", (incoming, socket, head) => {
        socket.on("error", () => {}).unshift(head)
        resolve(incoming)
      })
      sent.on("error", (error) => {
        clearTimeout(connecting)
        reject(isConnected ? new BrokenOff(server, error) : new Unreachable(server, messageOf(error).trim()))
      })
      sent.end(body)
    })
  }

  close(): void {
    this.#plain.destroy()
    this.#secure?.destroy()
  }

  /** TLS is loaded only when it is needed, because that takes longer than a call on loopback. */
  async #secureAgent(server: string): Promise<Agent> {
    if (this.#secure) return this.#secure
    const https = await import("node:https")
    const { ca, caFingerprint } = this.#trust
    const trusted = ca || (caFingerprint ? await pinnedCa(server, caFingerprint) : undefined)
    this.#secure ??= new https.Agent({ keepAlive: true, ca: trusted })
    return this.#secure
  }
}

async function pinnedCa(server: string, fingerprint: string): Promise<string> {
  const { fetchPinnedCa } = await import("../contract/pin.ts")
  const fetched = await fetchPinnedCa(server, fingerprint, CONNECT_TIMEOUT_MS)
  if (fetched._tag === "Success") return fetched.success
  throw new Unreachable(server, fetched.failure.message.replace(`${server} `, "it "))
}
