import type { ExecSpec } from "../../../domain/session/model.ts"
import type { RunningCommand } from "../../contract/session.ts"

export interface Invocation extends Omit<ExecSpec, "command"> {
  readonly argv: readonly [executable: string, ...args: string[]]
  /** In place of the container's own. */
  readonly user?: string
}

export interface Execution extends RunningCommand {
  /** Ends the command and what it has started. */
  kill(): Promise<void>
}

/** Names the task that a command runs for, in its environment. */
export const TASK_VARIABLE = "RUNE_TASK"

export const taskMarkOf = ({ env }: Invocation): string => `${TASK_VARIABLE}=${env?.[TASK_VARIABLE]}`

/** A task's command that runs, but that we are not attached to. */
export type Stray = Pick<Execution, "kill">
