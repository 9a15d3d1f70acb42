import { type Finalizer, isoTime, optionalTime } from "../core/envelope.ts"
import { standingOf } from "../instance/kind.ts"
import type { Instance } from "../instance/model.ts"
import { DEFAULT_STOP_GRACE_SECONDS, drainSecondsOf } from "../instance/template.ts"
import type { State } from "../state.ts"
import type { Scaling, Service } from "./model.ts"

export interface ScalingOperation {
  readonly id: string
  readonly namespace: string
  readonly service_name: string
  readonly current_scale: number
  readonly target_scale: number
  readonly step_size: number
  readonly interval: number
  readonly start_time: string
  readonly end_time?: string
  readonly status: Scaling["status"]
  readonly mode: "immediate" | "gradual"
  readonly failure_reason?: string
}

export const scalingOf = ({ namespace, name, scaling }: Service): ScalingOperation | undefined =>
  scaling && {
    id: scaling.id,
    namespace,
    service_name: name,
    current_scale: scaling.from,
    target_scale: scaling.target,
    step_size: scaling.step,
    interval: scaling.intervalSeconds,
    start_time: isoTime(scaling.startedAt),
    end_time: optionalTime(scaling.endedAt),
    status: scaling.status,
    mode:
      scaling.intervalSeconds === 0 && scaling.step >= Math.abs(scaling.target - scaling.from)
        ? "immediate"
        : "gradual",
    failure_reason: scaling.failureReason,
  }

/** It lasts as long as its service, so it never has an end time. */
export interface DeletionOperation {
  readonly id: string
  readonly namespace: string
  readonly service_name: string
  readonly total_instances: number
  readonly deleted_instances: number
  /** Those whose node is silent, so that they are not known to have stopped. */
  readonly failed_instances: number
  readonly failure_reason?: string
  readonly start_time: string
  /** When the last instance is killed, if it has not ended by then. */
  readonly estimated_completion: string
  readonly status: "deleting-instances" | "running-finalizers"
  /** A dry run leaves no operation behind. */
  readonly dry_run: false
  readonly pending_operations: readonly Finalizer[]
  readonly finalizers: readonly {
    readonly id: string
    readonly type: Finalizer
    readonly status: "running"
    readonly created_at: string
    readonly updated_at: string
  }[]
}

export function deletionOf(state: State, service: Service, live: readonly Instance[]): DeletionOperation | undefined {
  const { id, deletion, deletedAt = 0, finalizers = [], template } = service
  if (!deletion) return undefined
  const unknown = live.map((instance) => standingOf(state, instance)).filter(({ status }) => status === "Unknown")
  const seconds =
    deletion.graceSeconds ?? drainSecondsOf(template) + (template.stopGracePeriodSeconds ?? DEFAULT_STOP_GRACE_SECONDS)
  const started = isoTime(deletedAt)
  return {
    id,
    namespace: service.namespace,
    service_name: service.name,
    total_instances: deletion.instances,
    deleted_instances: deletion.instances - live.length,
    failed_instances: unknown.length,
    failure_reason: unknown[0]?.statusMessage,
    start_time: started,
    estimated_completion: isoTime(deletedAt + seconds * 1000),
    status: live.length > 0 ? "deleting-instances" : "running-finalizers",
    dry_run: false,
    pending_operations: finalizers,
    finalizers: finalizers.map((type) => ({
      id: `${id}/${type}`,
      type,
      status: "running",
      created_at: started,
      updated_at: started,
    })),
  }
}
