import * as Schema from "effect/Schema"
import {
  AbsolutePath,
  between,
  type Fault,
  Name,
  NonEmptyText,
  repeatFinder,
  Seconds,
  Text,
  Whole,
} from "../core/fields.ts"
import { type Recurrence, recurrenceOf, Schedule, TimeZone } from "../core/recurrence.ts"
import { findCycle } from "../service/dependency-spec.ts"
import { ContainerUser } from "./security-spec.ts"

const optional = Schema.optionalKey

export const MAX_TASKS = 32

/** A command that runs inside an instance, beside its workload. */
export const Task = Schema.Struct({
  name: Name,
  /** For `sh`, which stops at the first error. */
  script: optional(NonEmptyText),
  command: optional(NonEmptyText),
  args: optional(Schema.Array(Text)),
  onStartup: optional(Schema.Boolean),
  onShutdown: optional(Schema.Boolean),
  intervalSeconds: optional(Seconds(1)),
  cron: optional(Schedule),
  timeZone: optional(TimeZone),
  /** With false, the instance does not wait for a start-up task to be ready, and outlives its failure. */
  required: optional(Schema.Boolean),
  dependsOn: optional(Schema.Array(Name)),
  user: optional(ContainerUser),
  workingDir: optional(AbsolutePath),
  /** Zero is no limit. */
  maxAttempts: optional(Whole(0, 1_000)),
  retryBackoffSeconds: optional(Seconds(1)),
  timeoutSeconds: optional(Seconds(1)),
}).check(
  between((task, fault) => {
    if ([task.onStartup, task.onShutdown, task.intervalSeconds, task.cron].filter(Boolean).length !== 1)
      fault("must have exactly one of onStartup, onShutdown, intervalSeconds and cron")
    if ((task.script === undefined) === (task.command === undefined))
      fault("must have exactly one of script and command")
    if (task.args && !task.command) fault("is only for a command", "args")
    if (task.timeZone && (task.cron ?? "@every").startsWith("@every"))
      fault("is only for a cron expression", "timeZone")
    if ("required" in task && !task.onStartup) fault("is only for a start-up task", "required")
    if (task.onShutdown && task.maxAttempts === 0) fault("must be at least 1 for a shutdown task", "maxAttempts")
  }),
)
export type Task = typeof Task.Type

export const Tasks = Schema.Array(Task).check(
  Schema.isMaxLength(MAX_TASKS, { message: `must have at most ${MAX_TASKS} tasks` }),
  between((tasks: readonly Task[], fault) => {
    const repeats = repeatFinder()
    const byName = new Map(tasks.map((task) => [task.name, task]))
    for (const [at, task] of tasks.entries()) {
      const faultIn: Fault = (issue, ...path) => fault(issue, at, ...path)
      if (repeats(task.name)) faultIn("is used by an earlier task", "name")
      for (const [position, name] of task.dependsOn?.entries() ?? [])
        if (!byName.has(name)) faultIn("is not one of the service's tasks", "dependsOn", position)
        else if (byName.get(name)?.onShutdown && !task.onShutdown)
          faultIn("is a shutdown task, which only another can depend on", "dependsOn", position)
      const cycle = findCycle(task.name, (name) => byName.get(name)?.dependsOn ?? [])
      if (cycle && !cycle.some((name) => tasks.findIndex((one) => one.name === name) < at))
        faultIn(`forms a cycle: ${cycle.join(" -> ")}`, "dependsOn")
    }
  }),
)

export const isRequired = ({ onStartup = false, required = true }: Task): boolean => onStartup && required

export function recurrenceOfTask({ intervalSeconds, cron, timeZone }: Task): Recurrence | undefined {
  if (cron) return recurrenceOf(cron, timeZone)
  return intervalSeconds ? { everyMs: intervalSeconds * 1000 } : undefined
}
