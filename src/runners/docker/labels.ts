import type { Instance } from "../../../domain/instance/model.ts"

/** Several nodes, of several clusters, may share an engine. */
export interface Proprietor {
  readonly clusterId: string
  readonly nodeId: string
}

/** A container's labels hold all that is needed to adopt it. */
export const LABEL = {
  cluster: "runelog.cluster",
  node: "runelog.node",
  instance: "runelog.instance",
  namespace: "runelog.namespace",
  service: "runelog.service",
  segment: "runelog.network",
  rollout: "runelog.rollout",
  ports: "runelog.ports",
  localImage: "runelog.local-image",
  localRestarts: "runelog.local-restarts",
} as const

export const labelsOf = ({ clusterId, nodeId }: Proprietor): Record<string, string> => ({
  [LABEL.cluster]: clusterId,
  [LABEL.node]: nodeId,
})

export const filterFor = (proprietor: Proprietor): string[] =>
  Object.entries(labelsOf(proprietor)).map(([name, value]) => `${name}=${value}`)

/** The same for all instances of one template of one owner, or of one run of a job. */
export const rolloutOf = ({ owner, generation, run }: Instance): string => `${owner.id}/${run?.name ?? generation}`

/** The id becomes a folder's name, so one that is no plain word is not ours. */
export const instanceIdIn = (labels: Readonly<Record<string, string>>): string | undefined =>
  labels[LABEL.instance]?.match(/^[\w-]+$/)?.[0]
