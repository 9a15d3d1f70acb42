import type { Readable, Writable } from "node:stream"
import type { TerminalSize } from "../../domain/session/model.ts"

/**
 * A session is a GET of `SESSION_PATH` that upgrades to `SESSION_PROTOCOL`. Once its command has committed, the server
 * answers 101 and only carries bytes: the client speaks HTTP/2 with the instance's node, which gives each of the
 * session's streams its own flow control and half-close. A status other than 200 has a sentence in `REASON_HEADER`.
 */
export const SESSION_PATH = "/v1/session"
export const SESSION_PROTOCOL = "rune-session"

/** A `StartExec` or `StartPortForward` command, as JSON in base64. */
export const COMMAND_HEADER = "rune-command"
export const MAX_SESSION_COMMAND_BYTES = 10 * 1024

/** In the 101 answer: the name of the instance that was chosen. */
export const INSTANCE_HEADER = "rune-instance"

/** Percent-encoded. */
export const REASON_HEADER = "rune-reason"

/** Each takes a POST. A port-forward has none: each of its connections is a CONNECT to `instance:PORT`. */
export const EXEC_PATHS = {
  /** Starts the command, once. The request is its input, and the response its output. */
  start: "/start",
  stderr: "/stderr",
  /** Answers once the command has ended, with its status in `EXIT_HEADER`. */
  wait: "/wait",
  /** With `?name=SIGINT`. */
  signal: "/signal",
  /** With `?rows=24&columns=80`. */
  resize: "/resize",
} as const
export const EXIT_HEADER = "rune-exit"

export const SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGKILL"] as const
export type Signal = (typeof SIGNALS)[number]

/** A command in an instance. Read both of its outputs, since either holds it back when it is full. */
export interface RunningCommand {
  /** Ending it ends the command's input, and nothing else. */
  readonly stdin: Writable
  readonly stdout: Readable
  readonly stderr: Readable
  /** Its status, or 128 plus the number of the signal that ended it. It rejects when that cannot be learned. */
  readonly exited: Promise<number>
  signal(name: Signal): Promise<void>
  resize(size: TerminalSize): Promise<void>
}

export const MAX_SESSIONS_PER_NODE = 64
export const MAX_STREAMS_PER_SESSION = 256

export const STREAM_WINDOW_BYTES = 256 * 1024
export const SESSION_WINDOW_BYTES = 2 * 1024 * 1024

/** For both ends. The memory, in megabytes, has room for every stream's window. */
export const HTTP2_OPTIONS = {
  maxSessionMemory: 128,
  settings: { initialWindowSize: STREAM_WINDOW_BYTES, maxConcurrentStreams: MAX_STREAMS_PER_SESSION },
} as const

/** Finds a peer whose machine has vanished. */
export const KEEP_ALIVE_AFTER_MS = 15_000
