import type { Readable, Writable } from "node:stream"
import type { ExecSpec, TerminalSize } from "../../../domain/session/model.ts"
import type { Signal } from "../../contract/session.ts"

export interface Invocation extends Omit<ExecSpec, "command"> {
  readonly argv: readonly [executable: string, ...args: string[]]
}

/** A command that runs beside a workload. Its outputs hold it back while they are not read. */
export interface Execution {
  readonly stdin: Writable
  readonly stdout: Readable
  readonly stderr: Readable
  /** 128 plus the signal's number, if one ended it. It rejects when the status cannot be learned. */
  readonly exited: Promise<number>
  signal(name: Signal): Promise<void>
  resize(size: TerminalSize): Promise<void>
  /** Ends the command and what it has started. */
  kill(): Promise<void>
}
