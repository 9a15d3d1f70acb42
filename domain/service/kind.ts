import { specOf } from "../config/inputs.ts"
import { type Finalizer, isoTime, keyOf, optionalTime } from "../core/envelope.ts"
import { same } from "../core/same.ts"
import { type Exposure, exposureOf } from "../ingress/view.ts"
import { type Standing, standingOf } from "../instance/kind.ts"
import { isLive } from "../instance/model.ts"
import type { TemplateSpec } from "../instance/template.ts"
import { withoutBoxes } from "../keyring/model.ts"
import { type Kind, prefixOf } from "../kind.ts"
import { vipOf } from "../network/decide.ts"
import type { Discovery } from "../network/discovery-spec.ts"
import { digestsIn } from "../package/match.ts"
import { type PinView, viewPins } from "../package/mount-spec.ts"
import { withoutSecrets } from "../registry/auth-spec.ts"
import { type OwnedBy, ownedBy } from "../release/kind.ts"
import type { State } from "../state.ts"
import { ApplyService, DeleteService } from "./decide.ts"
import { type DependencyStanding, dependencyStandings } from "./dependencies.ts"
import { dependenciesOf, type Service, ServiceSpec } from "./model.ts"
import { type DeletionOperation, deletionOf, type ScalingOperation, scalingOf } from "./operations.ts"
import { progressOf, type ServiceStatus, standingOfService } from "./progress.ts"
import { healthOfService, pinService } from "./release.ts"
import { sealTemplate } from "./seal.ts"
import { layoutOf } from "./slots.ts"

export interface ServiceView extends ServiceSpec, Exposure, Standing<ServiceStatus> {
  readonly id: string
  readonly discovery: Discovery & { readonly vip?: string }
  /** `upToDate` counts the replicas whose instance of the present template is ready, or has finished as it should. */
  readonly instanceCounts: {
    readonly desired: number
    readonly live: number
    readonly ready: number
    readonly upToDate: number
  }
  readonly imageDigest?: string
  readonly resolvedPackages?: readonly PinView[]
  readonly dependencyStatus?: readonly DependencyStanding[]
  /** The last scaling. */
  readonly scaling?: ScalingOperation
  readonly deletion?: DeletionOperation
  readonly metadata: {
    readonly createdAt: string
    readonly updatedAt: string
    readonly generation: number
    readonly templateGeneration: number
    readonly lastNonZeroScale: number
    readonly deletionTimestamp?: string
    readonly finalizers?: readonly Finalizer[]
    readonly ownedBy?: OwnedBy
  }
}

export function shownTemplate(template: TemplateSpec): TemplateSpec {
  const { registry, volumes } = template
  const shown = volumes ? { ...template, volumes: withoutBoxes(volumes) } : template
  return registry?.auth ? { ...shown, registry: { ...registry, auth: withoutSecrets(registry.auth) } } : shown
}

function viewService(state: State, service: Service): ServiceView {
  const layout = layoutOf(state, service)
  const progress = progressOf(state, service, layout)
  const live = layout.instances.filter(isLive)
  const ready = live.filter((instance) => instance.ready && standingOf(state, instance).status === "Running").length
  return {
    id: service.id,
    name: service.name,
    namespace: service.namespace,
    labels: service.labels,
    scale: service.scale,
    ...shownTemplate(specOf(service.template)),
    ...service.policy,
    discovery: { ...service.policy?.discovery, vip: vipOf(state, service) },
    ...(service.policy?.expose && exposureOf(state, service)),
    ...standingOfService(state, service, layout, progress),
    instanceCounts: { desired: layout.slots.length, live: live.length, ready, upToDate: progress.settled },
    imageDigest: service.imageDigest,
    resolvedPackages: viewPins(service.template),
    dependencyStatus: service.policy?.dependencies && dependencyStandings(state, service),
    scaling: scalingOf(service),
    deletion: deletionOf(state, service, live),
    metadata: {
      createdAt: isoTime(service.createdAt),
      updatedAt: isoTime(service.updatedAt),
      generation: service.generation,
      templateGeneration: service.templateGeneration,
      lastNonZeroScale: service.lastNonZeroScale,
      deletionTimestamp: optionalTime(service.deletedAt),
      finalizers: service.finalizers,
      ownedBy: ownedBy(state, "service", service),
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
  relatives: (service) => dependenciesOf(service).filter(({ kind }) => kind === "service" || kind === "job"),
  cast: { spec: ServiceSpec, command: ApplyService.type },
  seal: (spec: ServiceSpec, seal, current) => sealTemplate(spec, spec, seal, current?.template),
  deletion: DeleteService.type,
  health: healthOfService,
  image: {
    digestOf: (_, { template, imageDigest }, { image }: ServiceSpec) =>
      template.image === image ? imageDigest : undefined,
    pin: pinService,
  },
  packages: {
    digestsOf: ({ template }, { packages }: ServiceSpec) =>
      template.pins && same(template.packages, packages) ? digestsIn(template.pins) : undefined,
    pin: pinService,
  },
}
