import { type Finalizer, isDeleting, isoTime, keyOf, optionalTime } from "../core/envelope.ts"
import { type Standing, standingOf } from "../instance/kind.ts"
import { type Instance, isLive } from "../instance/model.ts"
import { type Kind, prefixOf } from "../kind.ts"
import type { State } from "../state.ts"
import { ApplyService, DeleteService } from "./decide.ts"
import { type Service, ServiceSpec } from "./model.ts"
import { isCurrent } from "./plan.ts"

export type ServiceStatus = "Pending" | "Deploying" | "Running" | "Stopping" | "Failed"

export interface ServiceView extends ServiceSpec, Standing<ServiceStatus> {
  readonly id: string
  readonly discovery: { readonly vip?: string }
  /** Live instances; those that are ready; and those that are ready and made from the present template. */
  readonly instanceCounts: { readonly live: number; readonly ready: number; readonly upToDate: number }
  readonly metadata: {
    readonly createdAt: string
    readonly updatedAt: string
    readonly generation: number
    readonly templateGeneration: number
    readonly lastNonZeroScale: number
    readonly deletionTimestamp?: string
    readonly finalizers?: readonly Finalizer[]
  }
}

/** One failure may be bad luck; two in a row are a failing service. */
const isFailing = (instance: Instance): boolean => !instance.ready && instance.failures >= 2

/** Rolls up the worst instance. */
function rollUp(state: State, service: Service, live: readonly Instance[], upToDate: number): Standing<ServiceStatus> {
  const standings = live.map((instance) => ({ instance, ...standingOf(state, instance) }))
  const explained = standings.filter(({ statusReason }) => statusReason !== undefined)
  const failing = explained.find(({ instance }) => isFailing(instance) && isCurrent(state, service, instance))
  const worst = failing ?? explained.find(({ status }) => status === "Pending") ?? explained[0]
  const why = { statusReason: worst?.statusReason, statusMessage: worst?.statusMessage }
  if (isDeleting(service)) return { status: "Stopping", ...why }
  if (failing) return { status: "Failed", ...why }
  if (upToDate < service.scale) return { status: why.statusReason === "Unplaceable" ? "Pending" : "Deploying", ...why }
  if (live.length === service.scale) return { status: "Running" }
  return { status: live.some(({ ordinal }) => ordinal >= service.scale) ? "Stopping" : "Deploying", ...why }
}

function viewService(state: State, service: Service): ServiceView {
  const live = state.instances.within("owner", service.id).filter(isLive)
  const ready = live.filter((instance) => instance.ready && standingOf(state, instance).status === "Running")
  const upToDate = ready.filter((one) => one.ordinal < service.scale && isCurrent(state, service, one)).length
  return {
    id: service.id,
    name: service.name,
    namespace: service.namespace,
    labels: service.labels,
    scale: service.scale,
    ...service.template,
    discovery: { vip: state.vips.get(service.id)?.address },
    ...rollUp(state, service, live, upToDate),
    instanceCounts: { live: live.length, ready: ready.length, upToDate },
    metadata: {
      createdAt: isoTime(service.createdAt),
      updatedAt: isoTime(service.updatedAt),
      generation: service.generation,
      templateGeneration: service.templateGeneration,
      lastNonZeroScale: service.lastNonZeroScale,
      deletionTimestamp: optionalTime(service.deletedAt),
      finalizers: service.finalizers,
    },
  }
}

export const serviceKind: Kind<Service, ServiceView> = {
  name: "service",
  plural: "services",
  aliases: ["svc"],
  namespaced: true,
  table: "services",
  find: (state, ref) => state.services.get(keyOf(ref)),
  list: (state, namespace, from) => state.services.values(prefixOf(namespace), from && keyOf(from)),
  view: viewService,
  cast: { spec: ServiceSpec, command: ApplyService.type },
  deletion: DeleteService.type,
}
