import { limitsOf, type Resources, requestsOf } from "../../domain/instance/resources-spec.ts"
import type { Template } from "../../domain/instance/template.ts"

export const CPU_PERIOD_MICROS = 100_000
const SHARES_PER_CORE = 1024
const MIN_SHARES = 2
const MAX_SHARES = 262_144

/** Requests and limits in the kernel's terms. What was not given is absent. */
export interface Allowance {
  readonly cpuQuotaMicros?: number
  readonly cpuShares?: number
  readonly memoryLimit?: number
  readonly memoryRequest?: number
}

export function allowanceOf(resources: Resources | undefined): Allowance {
  const [requests, limits] = [requestsOf(resources), limitsOf(resources)]
  const shares = Math.round((requests.cpu * SHARES_PER_CORE) / 1000)
  return {
    ...(limits.cpu > 0 && { cpuQuotaMicros: (limits.cpu * CPU_PERIOD_MICROS) / 1000 }),
    ...(requests.cpu > 0 && { cpuShares: Math.min(Math.max(shares, MIN_SHARES), MAX_SHARES) }),
    ...(limits.memory > 0 && { memoryLimit: limits.memory }),
    ...(requests.memory > 0 && { memoryRequest: requests.memory }),
  }
}

export const ulimitsOf = ({ ulimits = {} }: Template): { name: string; soft: number; hard: number }[] =>
  Object.entries(ulimits).map(([name, limit]) =>
    typeof limit === "number" ? { name, soft: limit, hard: limit } : { name, ...limit },
  )

/** `NET_ADMIN`, however it was spelled. */
export const capabilityOf = (name: string): string => name.toUpperCase().replace(/^CAP_/, "")
