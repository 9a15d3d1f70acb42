import * as Result from "effect/Result"
import { split } from "shlex"
import { isoTime } from "../../domain/core/envelope.ts"
import type { Instance } from "../../domain/instance/model.ts"
import type { ServicePort } from "../../domain/instance/template.ts"
import { portVariablesOf, serviceVariable } from "../../domain/instance/variables.ts"
import type { Supplies } from "./runtime.ts"
import { partsOf } from "./workload-id.ts"

export const LOOPBACK = "127.0.0.1"

const variablesOfRun = (
  { owner, ordinal, failures }: Instance,
  run: NonNullable<Instance["run"]>,
): Record<string, string> => ({
  RUNE_JOB_NAME: owner.name,
  RUNE_JOB_RUN: run.name,
  RUNE_JOB_INDEX: String(ordinal),
  RUNE_JOB_COUNT: String(run.count),
  RUNE_JOB_ATTEMPT: String(failures + 1),
  ...(run.scheduledAt !== undefined && { RUNE_JOB_SCHEDULED_TIME: isoTime(run.scheduledAt) }),
})

/** The supplied variables, then the built-in ones, which win. */
export function environmentOf(instance: Instance, serviceHost: string, env: Supplies["env"]): Record<string, string> {
  const { ports = [] } = instance.template
  const { instanceId, initStep } = partsOf(instance.id)
  const service = serviceVariable(instance.owner.name)
  return {
    ...env,
    RUNE_SERVICE_NAME: instance.owner.name,
    RUNE_SERVICE_NAMESPACE: instance.namespace,
    RUNE_INSTANCE_ID: instanceId,
    ...(initStep && { RUNE_INIT_STEP: initStep }),
    RUNE_INSTANCE_ORDINAL: String(instance.ordinal),
    ...(instance.nodeId && { RUNE_NODE_ID: instance.nodeId }),
    ...(instance.run ? variablesOfRun(instance, instance.run) : { [`${service}_HOST`]: serviceHost }),
    ...portVariablesOf(instance.owner.name, ports),
  }
}

export type Argv = readonly [executable: string, ...args: string[]]

/**
 * What a command may mean, to be tried in order until its executable is found. Words are split as a shell would, with
 * no expansion. Only the file system can tell `/opt/my app/run` from `/bin/python app/run`, so a path has two readings.
 */
export function readingsOf(command: string): readonly Argv[] {
  const [executable, ...args] = /\s/.test(command)
    ? Result.getOrElse(
        Result.try(() => split(command)),
        () => [],
      )
    : []
  if (!executable) return [[command]]
  return /^\.{0,2}\//.test(command) ? [[executable, ...args], [command]] : [[executable, ...args]]
}

/** Where a container's port is published on its node. With no `port`, the user has asked for none. */
export function publicationOf(
  { allottedPorts }: Instance,
  { name, hostPort, hostIP = LOOPBACK }: ServicePort,
): { readonly host: string; readonly port: number | undefined } {
  return { host: hostIP, port: hostPort === "auto" ? allottedPorts?.[name] : hostPort }
}
