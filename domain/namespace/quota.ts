import type { Refusal } from "../core/refusal.ts"
import { chargeOf } from "../instance/resources-spec.ts"
import type { TemplateSpec } from "../instance/template.ts"
import { reservedScaleOf, type Service } from "../service/model.ts"
import type { State } from "../state.ts"
import type { Quota } from "./model.ts"

/** What workloads take. Storage is counted by volumes, which outlive them. */
export type Usage = Required<Omit<Quota, "storage">>

const UNITS: Readonly<Record<keyof Usage, string>> = {
  services: "services",
  jobs: "jobs",
  instances: "instances",
  cpu: "millicores",
  memory: "bytes of memory",
}
const MEASURES = Object.keys(UNITS) as readonly (keyof Usage)[]

export const usageOf = ({ services, functions, jobs, jobRuns }: State, namespace: string): Usage => ({
  services: services.count("services", namespace),
  jobs: jobs.count("jobs", namespace),
  instances:
    services.count("instances", namespace) +
    jobRuns.count("instances", namespace) +
    functions.count("instances", namespace),
  cpu: services.count("cpu", namespace) + jobRuns.count("cpu", namespace) + functions.count("cpu", namespace),
  memory:
    services.count("memory", namespace) + jobRuns.count("memory", namespace) + functions.count("memory", namespace),
})

export const limitsInstances = (quota: Quota = {}): boolean => Boolean(quota.instances || quota.cpu || quota.memory)

export function demandOf(scale: number, { resources }: TemplateSpec): Usage {
  const { cpu, memory } = chargeOf(resources)
  return { services: 1, jobs: 0, instances: scale, cpu: cpu * scale, memory: memory * scale }
}

/** Why the namespace has no room for a service to become this. Shrinking is always allowed. */
export function overQuota(
  state: State,
  namespace: string,
  present: Service | undefined,
  scale: number,
  template: TemplateSpec,
): Refusal | undefined {
  const quota = state.namespaces.get(namespace)?.spec.quota
  if (!quota) return undefined
  if (template.mode === "global" && limitsInstances(quota))
    return {
      reason: "Conflict",
      field: "mode",
      message: `Namespace "${namespace}" has a quota, which cannot bound a global service.`,
    }
  const before = present && demandOf(reservedScaleOf(present), present.template)
  return overQuotaFor(state, namespace, before, demandOf(scale, template))
}

/** Why the namespace has no room for one demand to take the place of another. */
export function overQuotaFor(
  state: State,
  namespace: string,
  before: Usage | undefined,
  after: Usage,
  usage = usageOf(state, namespace),
): Refusal | undefined {
  const [quota, scale] = [state.namespaces.get(namespace)?.spec.quota ?? {}, after.instances]
  for (const measure of MEASURES) {
    const [limit, growth] = [quota[measure], after[measure] - (before?.[measure] ?? 0)]
    if (!limit) continue
    const isResource = measure === "cpu" || measure === "memory"
    if (isResource && scale > 0 && after[measure] === 0 && !(before?.[measure] === 0 && scale <= before.instances))
      return {
        reason: "Invalid",
        field: `resources.${measure}`,
        message: `Namespace "${namespace}" has a ${measure} quota, so a ${after.services ? "service" : "workload"} needs a ${measure} request or limit.`,
      }
    if (growth > 0 && usage[measure] + growth > limit)
      return {
        reason: "Exhausted",
        message: `Namespace "${namespace}" has a quota of ${limit} ${UNITS[measure]}, and this would make ${usage[measure] + growth}.`,
      }
  }
  return undefined
}
