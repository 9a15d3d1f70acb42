import type { ClientHttp2Session, ClientHttp2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http2"
import type { CommandInput } from "../../domain/commands.ts"
import {
  COMMAND_HEADER,
  HTTP2_OPTIONS,
  INSTANCE_HEADER,
  KEEP_ALIVE_AFTER_MS,
  MAX_SESSION_COMMAND_BYTES,
  REASON_HEADER,
  SESSION_PATH,
  SESSION_PROTOCOL,
  SESSION_WINDOW_BYTES,
} from "../contract/session.ts"
import type { Connection } from "./connection.ts"
import { type RuneError, runeError } from "./error.ts"

const BROKE_OFF = "The session broke off: its token is no longer good, or a server or the node has gone."

/** Which instance a session enters. */
export interface SessionTarget {
  readonly namespace?: string
  /** Without it, a service of that name comes before an instance. */
  readonly kind?: "service" | "instance"
  /** One of the service's instances, by name or ordinal. The default is the first that is ready. */
  readonly instance?: string
  /** Ends the session. */
  readonly signal?: AbortSignal
}

export interface Opened {
  readonly stream: ClientHttp2Stream
  readonly headers: IncomingHttpHeaders
}

/** A session's connection to its instance's node. */
export class Tunnel {
  /** Resolves, with the reason, once it takes no more streams. */
  readonly ended: Promise<RuneError>

  private constructor(
    readonly instance: string,
    private readonly session: ClientHttp2Session,
  ) {
    this.ended = new Promise((resolve) => {
      session.on("goaway", (_code, _last, reason?: Buffer) => reason && resolve(runeError("Conflict", String(reason))))
      session.on("error", () => {}).on("close", () => resolve(runeError("Internal", BROKE_OFF)))
    })
    session.on("connect", () => session.destroyed || session.setLocalWindowSize(SESSION_WINDOW_BYTES))
  }

  /** Nothing runs until a stream is opened, so it is safe to try on one server after another. */
  static async dig(connection: Connection, command: CommandInput, signal?: AbortSignal): Promise<Tunnel> {
    const json = Buffer.from(JSON.stringify(command))
    if (json.length > MAX_SESSION_COMMAND_BYTES)
      throw runeError("TooLarge", "The command is over the limit of 10 KiB. Send a long script as its input.")
    const { connect } = await import("node:http2")
    const headers = { connection: "upgrade", upgrade: SESSION_PROTOCOL, [COMMAND_HEADER]: json.toString("base64") }
    const response = await connection.persist({ signal }, ({ send }) => send({ path: SESSION_PATH, headers, signal }))
    if (response.statusCode !== 101) throw runeError("Internal", "A proxy in front of the server dropped the upgrade.")
    const socket = response.socket.setTimeout(0).setKeepAlive(true, KEEP_ALIVE_AFTER_MS)
    const session = connect("http://instance", { ...HTTP2_OPTIONS, createConnection: () => socket })
    const tunnel = new Tunnel(String(response.headers[INSTANCE_HEADER]), session)
    // Node gives the session the socket's buffered bytes on the next tick, and throws there if it is closed by then.
    await new Promise((resolve) => process.nextTick(resolve))
    const close = (): void => tunnel.close()
    if (signal?.aborted) close()
    signal?.addEventListener("abort", close)
    session.on("close", () => signal?.removeEventListener("abort", close))
    return tunnel
  }

  /** Resolves once the node has accepted the stream. */
  open(request: OutgoingHttpHeaders): Promise<Opened> {
    return new Promise((resolve, reject) => {
      const fail = (): void => void this.ended.then(reject)
      if (this.session.closed || this.session.destroyed) return fail()
      const stream = this.session.request(request)
      stream.on("error", () => {})
      stream.on("close", () =>
        this.session.closed || this.session.destroyed ? fail() : reject(runeError("Internal", BROKE_OFF)),
      )
      stream.on("response", (headers) => {
        if (headers[":status"] === 200) return resolve({ stream, headers })
        stream.close()
        reject(runeError("Conflict", decodeURIComponent(String(headers[REASON_HEADER]))))
      })
    })
  }

  close(): void {
    this.session.destroy()
  }
}
