export type CheckType = "liveness" | "readiness"

/** What one probe saw. It never holds anything that the workload wrote. */
export interface HealthCheckResult {
  readonly instanceId: string
  readonly checkType: CheckType
  readonly success: boolean
  readonly message: string
  /** As `12ms`. */
  readonly duration: string
  /** RFC 3339. */
  readonly checkTime: string
}

export interface InstanceHealthStatus {
  readonly instanceId: string
  readonly liveness: boolean
  readonly readiness: boolean
  readonly lastChecked?: string
  /** The latest few of each probe, oldest first. */
  readonly checks: readonly HealthCheckResult[]
}

export interface InstanceHealth extends InstanceHealthStatus {
  readonly name: string
  readonly serviceName: string
  readonly nodeName?: string
  /** Why it is not ready, or why its checks are missing. */
  readonly message?: string
}

export const healthPath = (namespace: string, service: string): string =>
  `/v1/namespaces/${encodeURIComponent(namespace)}/services/${encodeURIComponent(service)}/health`
