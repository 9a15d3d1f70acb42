import type { ExecSpec } from "../../../domain/session/model.ts"
import type { RunningCommand } from "../../contract/session.ts"

export interface Invocation extends Omit<ExecSpec, "command"> {
  readonly argv: readonly [executable: string, ...args: string[]]
}

export interface Execution extends RunningCommand {
  /** Ends the command and what it has started. */
  kill(): Promise<void>
}
