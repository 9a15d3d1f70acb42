import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { decoder } from "../core/decode.ts"
import { between, type Fault, Name, Port, Seconds, Whole } from "../core/fields.ts"
import { ImageReference } from "../instance/init-spec.ts"
import { MAX_TASKS, type Task, Tasks } from "../instance/task-spec.ts"
import { PackageMount } from "../package/mount-spec.ts"
import { checkNames, Fields, LongText, listOf, Prose, Word } from "./field-spec.ts"
import { Ranges } from "./size-spec.ts"
import { Constraint, Version } from "./version-spec.ts"

const optional = Schema.optionalKey

const MAX_ITEMS = 32
const RETRY_SECONDS = 10
const SHUTDOWN_SECONDS = 5

/** Every other task waits for it. */
export const BOOT_TASK = "inagent-boot"

export const ACTION_ID = 2048
const ACCOUNTS: Readonly<Record<string, string>> = { action: `${ACTION_ID}:${ACTION_ID}`, root: "0:0" }

/** A task's or a port's name, as a service spells it. */
export const labelOf = (word: string): string =>
  word
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "")

const Label = Schema.String.check(
  Schema.isPattern(/^[A-Za-z0-9][\w.:/ -]{0,62}$/, { message: "must be 1 to 63 letters, digits, '.', '_' and '-'" }),
)

const AppTask = Schema.Struct({
  name: Label,
  working_dir: optional(Prose),
  run_user: optional(Prose),
  depends_on: optional(listOf(Label, MAX_TASKS)),
  on_startup: optional(Schema.Boolean),
  on_shutdown: optional(Schema.Boolean),
  interval_seconds: optional(Seconds()),
  cron: optional(Prose),
  max_attempts: optional(Whole(0, 1_000)),
  retry_backoff_seconds: optional(Seconds()),
  script: LongText,
})
export type AppTask = typeof AppTask.Type

/** Zero and empty text mean unset, as they do in InnerStack. Its script is yet to have its variables bound. */
export function taskOf(task: AppTask): Task {
  const { on_startup, on_shutdown, interval_seconds, cron, max_attempts } = task
  const user = task.run_user || "action"
  return {
    name: labelOf(task.name),
    script: task.script,
    user: Object.hasOwn(ACCOUNTS, user) ? ACCOUNTS[user] : user,
    dependsOn: (task.depends_on ?? []).map(labelOf),
    retryBackoffSeconds: task.retry_backoff_seconds || RETRY_SECONDS,
    ...(on_startup && { onStartup: true, maxAttempts: 0 }),
    ...(on_shutdown && { onShutdown: true, timeoutSeconds: SHUTDOWN_SECONDS }),
    ...(interval_seconds && { intervalSeconds: interval_seconds }),
    ...(cron && { cron }),
    ...(max_attempts && { maxAttempts: max_attempts }),
  }
}

const decodeTasks = decoder(Tasks)

const inOwnWords = (text: string): string =>
  text.replace(/^user$/, "run_user").replace(/\b(on|interval|depends)([A-Z])/g, (_, a, b) => `${a}_${b.toLowerCase()}`)

function checkTasks(tasks: readonly AppTask[], fault: Fault): void {
  const reserved = tasks.findIndex(({ name }) => labelOf(name) === BOOT_TASK)
  if (reserved >= 0) fault("is reserved", reserved, "name")
  const decoded = decodeTasks(tasks.map(taskOf))
  for (const { path, message } of Result.isFailure(decoded) ? decoded.failure : [])
    fault(inOwnWords(message), ...path.map((step) => (typeof step === "string" ? inOwnWords(step) : step)))
}

const Need = Schema.Struct({ name: Name, version: optional(Constraint) })
export type Need = typeof Need.Type

const Needs = listOf(Need, MAX_ITEMS).check(between(checkNames))

const Ports = listOf(Schema.Struct({ name: Word, port: Port }), MAX_ITEMS).check(
  between((ports, fault) => checkNames(ports, fault, labelOf)),
)

const { name, version } = PackageMount.fields

/** An application as its author describes it, in InnerStack's words. */
export const AppSpec = Schema.Struct({
  name: Name,
  version: optional(Version),
  description: optional(Prose),
  image: ImageReference,
  resources: optional(Ranges),
  depends: optional(Needs),
  service_depends: optional(Needs),
  service_ports: optional(Ports),
  packages: optional(listOf(Schema.Struct({ name, version }), MAX_ITEMS).check(between(checkNames))),
  configs: optional(Fields),
  tasks: optional(listOf(AppTask, MAX_TASKS - 1).check(between(checkTasks))),
}).check(
  between((spec, fault) => {
    for (const list of ["depends", "service_depends"] as const)
      for (const [at, need] of spec[list]?.entries() ?? [])
        if (need.name === spec.name) fault("must be another spec than this one", list, at, "name")
        else if (list === "service_depends" && spec.depends?.some((other) => other.name === need.name))
          fault("is in depends already", list, at, "name")
  }),
)
export type AppSpec = typeof AppSpec.Type

export const needsOf = ({ depends = [], service_depends = [] }: AppSpec): Need[] => [...depends, ...service_depends]
