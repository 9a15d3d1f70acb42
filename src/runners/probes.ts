import * as http from "node:http"
import * as https from "node:https"
import { connect } from "node:net"
import type { Probe } from "../../domain/instance/probe-spec.ts"
import { LONGEST_TIMER_MS } from "../ports/time.ts"
import { codeOf } from "./faults.ts"
import type { Observation } from "./runtime.ts"

/** How long a relay is given to find that nothing listens behind it. */
const RELAY_WAIT_MS = 1_000

const TROUBLES: Readonly<Record<string, string>> = {
  ECONNREFUSED: "the connection was refused",
  ECONNRESET: "the connection was closed",
  EPIPE: "the connection was closed",
  EHOSTUNREACH: "the host cannot be reached",
  ENETUNREACH: "the host cannot be reached",
  ENOTFOUND: "the host name is unknown",
  EPROTO: "the answer is not TLS",
}

export interface Target {
  readonly host: string
  readonly port: number
  /** The port is Docker's proxy, which accepts any connection, and hangs up if the container does not. */
  readonly isRelayed?: boolean
}

export const timeoutMsOf = ({ timeoutSeconds }: Probe): number => Math.min(timeoutSeconds * 1000, LONGEST_TIMER_MS)

export const timedOut = ({ timeoutSeconds }: Probe): Observation => ({
  success: false,
  message: `no answer within ${timeoutSeconds}s`,
})

export const exitedWith = (code: number): Observation => ({
  success: code === 0,
  message: `the command exited with code ${code}`,
})

/** Only the code is used, since a parser's message may quote what the workload sent. */
function troubleOf(error: unknown, probe: Probe): Observation {
  const code = codeOf(error) ?? "unknown"
  if (code === "ABORT_ERR") return timedOut(probe)
  const message = code.startsWith("HPE_") ? "the answer is not HTTP" : (TROUBLES[code] ?? `the error ${code}`)
  return { success: false, message }
}

/** The status line decides. No body is read and no redirect is followed. */
const overHttp = (probe: Probe, { host, port }: Target, signal: AbortSignal): Promise<Observation> =>
  new Promise((resolve, reject) => {
    const headers = { "User-Agent": "rune-probe", ...probe.headers }
    // No certificate names an instance's address.
    const options = { host, port, path: probe.path, headers, signal, agent: false, rejectUnauthorized: false }
    const request = (probe.scheme === "https" ? https : http).get(options, ({ statusCode = 0 }) => {
      resolve({ success: statusCode >= 200 && statusCode < 400, message: `status ${statusCode}` })
      request.destroy()
    })
    request.on("error", reject).on("close", () => reject({ code: "ECONNRESET" }))
  })

const overTcp = (probe: Probe, { host, port, isRelayed }: Target, signal: AbortSignal): Promise<Observation> =>
  new Promise((resolve, reject) => {
    const socket = connect({ host, port, signal })
    const pass = (): void => {
      resolve({ success: true, message: "connected" })
      socket.destroy()
    }
    const patienceMs = Math.min(RELAY_WAIT_MS, probe.timeoutSeconds * 500)
    socket.on("connect", () => (isRelayed ? socket.setTimeout(patienceMs, pass) : pass()))
    socket.on("data", pass).on("error", reject)
    socket.on("close", () => reject({ code: "ECONNREFUSED" }))
  })

export async function probeOverNetwork(probe: Probe, target: Target): Promise<Observation> {
  const ask = probe.type === "http" ? overHttp : overTcp
  const { success, message } = await ask(probe, target, AbortSignal.timeout(timeoutMsOf(probe))).catch(
    (error: unknown) => troubleOf(error, probe),
  )
  // A query may hold a token.
  const what = probe.type === "http" ? `GET ${probe.path?.split("?")[0] ?? "/"} on port` : "port"
  return { success, message: `${what} ${probe.port}: ${message}` }
}
