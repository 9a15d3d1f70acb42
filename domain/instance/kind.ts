import { isoTime, keyOf, type Owner, optionalTime } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { type Kind, prefixOf } from "../kind.ts"
import { isSilent } from "../node/model.ts"
import type { State } from "../state.ts"
import { anchorOf, guardedBy } from "../volume/lookup.ts"
import { DeleteInstance, findInstance } from "./decide.ts"
import { type Ending, type Instance, isLive, isStalled, type Whereabouts } from "./model.ts"
import { ownerRowOf } from "./owners.ts"
import { runtimeOf, type Template } from "./template.ts"
import { type InitState, initStatesOf, type Stage, timelineOf } from "./timeline.ts"

export type InstanceStatus =
  "Pending" | "Stalled" | "Initializing" | "Starting" | "Running" | "Terminating" | "Unknown" | Ending["status"]

export interface Standing<Status> {
  readonly status: Status
  readonly statusReason?: string
  readonly statusMessage?: string
}

/** What a successor says while the failure before it is still the latest news. */
const afterFailure = ({ lastEnding }: Instance): Omit<Standing<never>, "status"> =>
  lastEnding
    ? {
        statusReason:
          lastEnding.reason === "Exited" || lastEnding.reason === "NodeLost" ? "Restarting" : lastEnding.reason,
        statusMessage: lastEnding.message,
      }
    : {}

export function standingOf(state: State, instance: Instance): Standing<InstanceStatus> {
  const { ending, nodeId, unplaceable } = instance
  if (ending) return { status: ending.status, statusReason: ending.reason, statusMessage: ending.message }
  if (unplaceable) return { status: "Pending", statusReason: "Unplaceable", statusMessage: unplaceable }
  if (nodeId === undefined) return { status: isStalled(instance) ? "Stalled" : "Pending", ...afterFailure(instance) }
  const node = state.nodes.get(nodeId)
  if (!node || isSilent(node)) {
    const volume = guardedBy(state, instance)
    const waiting = volume ? ` It has volume ${volume.name}, so it is not replaced.` : ""
    const statusMessage = `${node ? `Node ${node.name} is silent.` : "Its node has left the cluster."}${waiting}`
    return { status: "Unknown", statusReason: "Unknown", statusMessage }
  }
  if (instance.stopRequested) return { status: "Terminating" }
  const isInitializing = instance.steps?.some(({ stage, status }) => stage.startsWith("init:") && status === "Running")
  if (!instance.whereabouts) return { status: isInitializing ? "Initializing" : "Starting", ...afterFailure(instance) }
  if (instance.unreadiness)
    return { status: "Running", statusReason: "Unhealthy", statusMessage: instance.unreadiness.message }
  return instance.ready ? { status: "Running" } : { status: "Running", ...afterFailure(instance) }
}

/** Fetched from its node when one ended instance is read. */
export interface LastLogs {
  /** In base64. */
  readonly lastLogs: string
  readonly lastLogsCapturedAt: string
  readonly lastLogsTruncated: boolean
}

export interface InstanceView extends Standing<InstanceStatus>, Partial<Whereabouts>, Partial<LastLogs> {
  readonly id: string
  readonly name: string
  readonly namespace: string
  readonly runner: "docker" | "process"
  readonly ownerKind: Owner["kind"]
  /** Of its owner, whatever kind that is. */
  readonly serviceId: string
  readonly serviceName: string
  readonly jobRun?: string
  readonly ordinal: number
  readonly labels: Labels
  /** Empty until the instance is placed. */
  readonly nodeId: string
  readonly nodeName?: string
  /** A volume that keeps it on its node. */
  readonly pinnedBy?: string
  readonly ip: string
  readonly ready: boolean
  readonly exitCode?: number
  readonly createdAt: string
  readonly updatedAt: string
  readonly startedAt?: string
  readonly endedAt?: string
  readonly failedAt?: string
  readonly failureReason?: string
  readonly nextCreateAttemptAt?: string
  readonly process?: Template["process"]
  /** References to secrets and configmaps are shown as they were written. */
  readonly environment?: Template["env"]
  readonly exec?: { readonly command: readonly string[] }
  readonly resources?: Template["resources"]
  readonly securityContext?: Template["securityContext"]
  readonly initStates?: readonly InitState[]
  readonly timeline: readonly Stage[]
  /** Tries in a row, this one included, until it has been ready. */
  readonly createAttempts?: number
  readonly containerEverCreatedAt?: string
  readonly lastTransitionAt: string
  readonly metadata: Pick<Template, "image" | "imagePull" | "command" | "args" | "ports"> & {
    readonly imageDigest?: string
    readonly secretMounts?: Template["secretMounts"]
    readonly configMounts?: Template["configmapMounts"]
    readonly volumeMounts?: Template["volumes"]
    readonly containerIp?: string
    readonly deletionTimestamp?: string
    readonly serviceGeneration: number
    readonly restartCount: number
  }
}

function viewInstance(state: State, instance: Instance): InstanceView {
  const { template, owner, ending, nodeId = "" } = instance
  const { image, imagePull, command, args, ports } = template
  const launch = template.process ?? template
  const commandLine = [launch.command ?? [], launch.args ?? []].flat()
  const hasFailed = ending?.status === "Failed"
  const isBackingOff = nodeId === "" && isLive(instance) && instance.notBefore > instance.createdAt
  return {
    id: instance.id,
    name: instance.name,
    namespace: instance.namespace,
    runner: runtimeOf(template) === "process" ? "process" : "docker",
    ownerKind: owner.kind,
    serviceId: owner.id,
    serviceName: owner.name,
    jobRun: instance.run?.name,
    ordinal: instance.ordinal,
    labels: ownerRowOf(state, instance)?.labels ?? {},
    nodeId,
    nodeName: state.nodes.get(nodeId)?.name,
    pinnedBy: isLive(instance) ? anchorOf(state, instance)?.name : undefined,
    ip: instance.address ?? "",
    ...instance.whereabouts,
    ...standingOf(state, instance),
    ready: instance.ready,
    exitCode: ending?.exitCode,
    createdAt: isoTime(instance.createdAt),
    updatedAt: isoTime(instance.updatedAt),
    startedAt: optionalTime(instance.startedAt),
    endedAt: optionalTime(instance.endedAt),
    failedAt: hasFailed ? optionalTime(instance.endedAt) : undefined,
    failureReason: hasFailed ? ending.reason : undefined,
    nextCreateAttemptAt: isBackingOff ? isoTime(instance.notBefore) : undefined,
    process: template.process,
    environment: template.env,
    exec: commandLine.length > 0 ? { command: commandLine } : undefined,
    resources: template.resources,
    securityContext: template.securityContext,
    initStates: initStatesOf(instance),
    timeline: timelineOf(instance),
    createAttempts: instance.readyAt === undefined ? instance.failures + 1 : undefined,
    containerEverCreatedAt: optionalTime(instance.startedAt),
    lastTransitionAt: isoTime(instance.endedAt ?? instance.startedAt ?? instance.placedAt ?? instance.createdAt),
    metadata: {
      image,
      imagePull,
      command,
      args,
      ports,
      imageDigest: instance.imageDigest,
      secretMounts: template.secretMounts,
      configMounts: template.configmapMounts,
      volumeMounts: template.volumes,
      containerIp: instance.whereabouts?.containerId && instance.whereabouts.ip,
      deletionTimestamp: optionalTime(instance.deletedAt),
      serviceGeneration: instance.generation,
      restartCount: instance.restartCount + (instance.whereabouts?.localRestarts ?? 0),
    },
  }
}

export const instanceKind: Kind<Instance, InstanceView> = {
  name: "instance",
  plural: "instances",
  aliases: ["inst"],
  namespaced: true,
  table: "instances",
  find: findInstance,
  list: (state, namespace, from) => state.instances.sorted("name", prefixOf(namespace), from && keyOf(from)),
  view: viewInstance,
  hasEnded: (instance) => !isLive(instance),
  deletion: DeleteInstance.type,
}
