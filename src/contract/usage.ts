export const USAGE_PATHS = {
  /** GET with `namespace` and `service`, giving `InstanceUsageReport`. It answers without quorum. */
  instances: "/v1/usage/instances",
  /** GET, giving `NodeUsageReport`. It answers without quorum. */
  nodes: "/v1/usage/nodes",
  /** GET with `namespace` and `name`, giving `VolumeUsageReport`. It answers without quorum. */
  volumes: "/v1/usage/volumes",
} as const

export interface Usage {
  /** A share of the whole host, from 0 to 100, so that instances and nodes compare. */
  readonly cpuPercent: number
  /** Without the file cache that can be dropped. */
  readonly memUsedBytes: number
  /** The host's memory where there is no limit. */
  readonly memLimitBytes: number
}

export interface InstanceUsage extends Partial<Usage> {
  readonly namespace: string
  readonly name: string
  readonly serviceName: string
  readonly nodeName: string
}

export interface NodeUsage extends Partial<Usage> {
  readonly name: string
  readonly instances: number
}

export interface VolumeUsage {
  readonly namespace: string
  readonly name: string
  readonly nodeName: string
  readonly usedBytes?: number
  readonly capacityBytes?: number
}

/** What could not be measured is listed without figures. */
interface Report<Item> {
  readonly items: readonly Item[]
  /** The nodes that did not answer. */
  readonly unanswered: readonly string[]
}

export type InstanceUsageReport = Report<InstanceUsage>
export type NodeUsageReport = Report<NodeUsage>
export type VolumeUsageReport = Report<VolumeUsage>
