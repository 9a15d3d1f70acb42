import * as Result from "effect/Result"
import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { archivesOf, mayMountArchive } from "../archive/decide.ts"
import { CLUSTER } from "../cluster/model.ts"
import { isDeleting, keyOf, type Owner, type Ref } from "../core/envelope.ts"
import { describe, type Refusal, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import type { Circumstances } from "../decider.ts"
import type { Event } from "../entry.ts"
import type { Instance, Step } from "../instance/model.ts"
import { type Berth, type Filter, firstOf } from "../instance/placement.ts"
import { runtimeOf, type TemplateSpec } from "../instance/template.ts"
import type { State } from "../state.ts"
import { type Drafted, draftFor, growthBy, overStorageQuota, realise } from "./blueprint.ts"
import { admits } from "./class-model.ts"
import { findClass, holdersOf, homeOf, isBound, memberOf, volumesOf } from "./lookup.ts"
import {
  type Blueprint,
  type Claimant,
  companyOf,
  isExclusive,
  isInTransit,
  isPrivate,
  refOf,
  volumeTarget,
} from "./model.ts"
import { claimedBy, type Mounter, type VolumeMount, volumeKeysOf, volumeOf } from "./mount-spec.ts"

const MAX_NAME_CHARS = 63

/** An instance, or one that a cast would make. */
type Applicant = Mounter & { readonly owner: Pick<Owner, "kind" | "name">; readonly template: TemplateSpec }

const claimantOf = ({ owner, ordinal }: Applicant, mount: VolumeMount): Claimant => ({
  kind: owner.kind,
  name: owner.name,
  mount: mount.name,
  ...(mount.claimTemplate && { ordinal }),
})

function fitting(template: TemplateSpec, mount: VolumeMount, blueprint: Blueprint): Drafted {
  if (blueprint.driver !== "docker") return Result.succeed(blueprint)
  if (runtimeOf(template) === "process")
    return refuse("Invalid", "A process cannot mount a volume of the docker driver.")
  const field = (["subPath", "fsUser", "fsGroup", "fsMode"] as const).find((key) => mount[key] !== undefined)
  return field
    ? refuse("Invalid", `A volume of the docker driver takes no ${field}.`, field)
    : Result.succeed(blueprint)
}

/** The volume that a mount would get, as it is or as it would be made. */
function resolve(state: State, applicant: Applicant, mount: VolumeMount, ref: Ref): Drafted {
  const volume = state.volumes.get(keyOf(ref))
  const title = describe(volumeTarget(ref))
  if (volume && isDeleting(volume)) return refuse("Conflict", `The ${title} is being deleted.`)
  if (mount.claim) {
    if (!volume) return refuse("NotFound", `There is no ${title}.`, "claim")
    if (isPrivate(volume))
      return refuse("Conflict", `The ${title} was made for a privileged mount, and cannot be claimed.`, "claim")
    return fitting(applicant.template, mount, volume)
  }
  if (ref.name.length > MAX_NAME_CHARS)
    return refuse("Invalid", `The ${title} would have a name of over ${MAX_NAME_CHARS} characters.`, "name")
  // A template adopts a volume that was made or restored under its name.
  const isFree = mount.claimTemplate !== undefined && volume?.claimant === undefined
  if (volume && !isFree && !same(volume.claimant, claimantOf(applicant, mount)))
    return refuse("Conflict", `The name of ${title} is taken. Rename the mount.`, "name")
  return Result.flatMap(draftFor(state, ref, mount), (blueprint) => fitting(applicant.template, mount, blueprint))
}

export const rightsToMount = ({ volumes = [], imageVolumes }: TemplateSpec, namespace: string): Right[] => [
  ...(imageVolumes ? [right("create", "volumes", namespace)] : []),
  ...volumes.flatMap(({ claim, claimTemplate }) => {
    if (claimTemplate) return [right("create", "volumes", namespace)]
    const home = claim ? claimedBy(claim.name, namespace).namespace : namespace
    return home === namespace ? [] : [right("update", "volumes", home)]
  }),
]

/** Why so many instances of a template could never have their volumes. A claimed volume may still be cast later. */
export function flawInMounts(
  state: State,
  kind: Owner["kind"],
  { namespace, name }: Ref,
  template: TemplateSpec,
  scale: number,
): Refusal | undefined {
  if (!template.volumes) return undefined
  let growth = 0
  for (const [at, mount] of template.volumes.entries()) {
    const blame = ({ field, ...refusal }: Refusal): Refusal => {
      const isOfTemplate = mount.claimTemplate && !Object.hasOwn(mount, field ?? "")
      return {
        ...refusal,
        field: [`volumes[${at}]`, ...(field ? [isOfTemplate ? `claimTemplate.${field}` : field] : [])].join("."),
      }
    }
    const count = mount.claimTemplate ? Math.max(scale, 1) : 1
    for (let ordinal = 0; ordinal < count; ordinal++) {
      const applicant = { namespace, owner: { kind, name }, ordinal, template }
      const ref = volumeOf(applicant, mount)
      if (!ref || (mount.claim && !state.volumes.get(keyOf(ref)))) continue
      const resolved = resolve(state, applicant, mount, ref)
      if (Result.isFailure(resolved)) return blame(resolved.failure)
      if (scale > 0) growth += growthBy(state, resolved.success)
      if (mount.claim && isExclusive(resolved.success) && (scale > 1 || template.mode === "global")) {
        const message = `The ${describe(volumeTarget(ref))} is ReadWriteOnce, so only one instance can mount it. Use a claimTemplate.`
        return blame({ reason: "Invalid", field: "claim", message })
      }
    }
  }
  return overStorageQuota(state, namespace, growth)
}

/** Says what is wrong with a node for a volume that is yet to get there. */
export function suitsFor(state: State, { spec, driver, driverParameters }: Blueprint): Filter {
  const storageClass = findClass(state, spec.storageClassName)?.spec
  const named = driver === "local-host" ? driverParameters.node : undefined
  return ({ node, labels }) => {
    if (named !== undefined && node.name !== named) return `not ${named}, where volume ${spec.name} is`
    return !storageClass || admits(storageClass, labels)
      ? undefined
      : `outside the topologies of class ${storageClass.name}`
  }
}

/** Why a volume cannot take another user now. */
function obstacleAt(state: State, ref: Ref): string | undefined {
  const volume = state.volumes.get(keyOf(ref))
  if (!volume) return undefined
  const home = homeOf(state, volume)
  const node = memberOf(state, home)
  if (home !== undefined && !node)
    return `Volume ${ref.name} was on a node that has left the cluster. See \`rune volume restore --help\`.`
  if (node && node.condition !== "Ready") return `Volume ${ref.name} is on node ${node.name}, which is not ready.`
  if (isInTransit(volume)) return `Volume ${ref.name} is moving to another node.`
  if (!isExclusive(volume)) return undefined
  // A restored log may not know of a holder that still runs.
  if (state.cluster.get(CLUSTER)?.unconfirmed) return `Volume ${ref.name} waits for \`rune cluster confirm\`.`
  const [holder] = holdersOf(state, volume)
  return holder && `Volume ${ref.name} is ReadWriteOnce, and instance ${holder.name} has it.`
}

/** What the instances of one turn of the scheduler ask of volumes. */
export class Claims {
  private readonly taken = new Set<string>()
  private readonly growth = new Map<string, number>()

  constructor(private readonly state: State) {}

  /** It must wait for the next turn, which will know where an earlier instance of this one has taken its volume. */
  mustWait(instance: Instance): boolean {
    return [...volumeKeysOf(instance), ...this.companiesOf(instance)].some((key) => this.taken.has(key))
  }

  /** Where its volumes let it run, or why they do not. */
  verdictOn(instance: Instance): { readonly berth?: Berth; readonly obstacle?: string } {
    const { state } = this
    const absent = archivesOf(instance.template).find((digest) => !mayMountArchive(state, instance.namespace, digest))
    if (absent) return { obstacle: `The archive ${absent} has not been uploaded to its namespace.` }
    const blueprints = this.blueprintsOf(instance)
    if (Result.isFailure(blueprints)) return { obstacle: blueprints.failure.message }
    const growth = this.growthOf(instance)
    const excess =
      growth > 0 && overStorageQuota(state, instance.namespace, growth + (this.growth.get(instance.namespace) ?? 0))
    if (excess) return { obstacle: excess.message }
    const obstacle = blueprints.success.map(({ spec }) => obstacleAt(state, spec)).find(Boolean)
    if (obstacle) return { obstacle }
    const homes = new Map(volumesOf(state, instance).map((volume) => [volume.name, homeOf(state, volume)]))
    const [home, other] = new Set([...homes.values()].filter((nodeId) => nodeId !== undefined))
    if (other) return { obstacle: "Its volumes are on different nodes. Bring them together with `rune volume move`." }
    const filters = blueprints.success.filter(({ spec }) => !homes.get(spec.name)).map((one) => suitsFor(state, one))
    const companions = this.companiesOf(instance).flatMap((company) => state.volumes.within("company", company))
    return {
      berth: { home: home ?? companions.map((one) => homeOf(state, one)).find(Boolean), filter: firstOf(filters) },
    }
  }

  book(instance: Instance): void {
    const { state, growth } = this
    growth.set(instance.namespace, (growth.get(instance.namespace) ?? 0) + this.growthOf(instance))
    for (const company of this.companiesOf(instance)) this.taken.add(company)
    for (const key of volumeKeysOf(instance)) {
      const volume = state.volumes.get(key)
      if (!volume || isExclusive(volume) || !isBound(state, volume)) this.taken.add(key)
    }
  }

  /** Those of its volumes that have no node yet. */
  private companiesOf(instance: Instance): string[] {
    const { state } = this
    return volumesOf(state, instance).flatMap((volume) => (isBound(state, volume) ? [] : (companyOf(volume) ?? [])))
  }

  private blueprintsOf(instance: Instance): Result.Result<Blueprint[], Refusal> {
    return Result.all(mountsWithVolumes(instance).map(([mount, ref]) => resolve(this.state, instance, mount, ref)))
  }

  private growthOf(instance: Instance): number {
    const blueprints = Result.getOrElse(this.blueprintsOf(instance), () => [])
    return blueprints.reduce((sum, blueprint) => sum + growthBy(this.state, blueprint), 0)
  }
}

const mountsWithVolumes = (instance: Instance): [VolumeMount, Ref][] =>
  (instance.template.volumes ?? []).flatMap((mount) => {
    const ref = volumeOf(instance, mount)
    return ref ? [[mount, ref]] : []
  })

/** What placing an instance does to its volumes: it makes the missing ones, and binds the unbound to its node. */
export function claimsBy(state: State, instance: Instance, nodeId: string, circumstances: Circumstances): Event[] {
  return mountsWithVolumes(instance).flatMap(([mount, ref]): Event[] => {
    const volume = state.volumes.get(keyOf(ref))
    const binding: Event[] = volume && isBound(state, volume) ? [] : [{ type: "VolumeBound", ...ref, nodeId }]
    const blueprint = mount.claim ? undefined : Result.getOrUndefined(resolve(state, instance, mount, ref))
    if (volume?.claimant && volume.isReleased && instance.template.imagePaths?.includes(mount.mountPath))
      return [{ type: "VolumeClaimed", ...ref, claimant: volume.claimant }, ...binding]
    if (!blueprint) return binding
    const claimant = claimantOf(instance, mount)
    const claim: Event[] = volume?.claimant && !volume.isReleased ? [] : [{ type: "VolumeClaimed", ...ref, claimant }]
    return [...realise(state, blueprint, circumstances), ...claim, ...binding]
  })
}

export const initialiserOf = ({ namespace, owner }: Mounter): string => keyOf({ namespace, name: owner.name })

/** Its volumes stop being fresh with the last step that runs only on fresh ones, so a cut-off start runs them all again. */
export function initialisationsBy(state: State, instance: Instance, steps: readonly Step[]): Event[] {
  const { volumes, initSteps } = instance.template
  const last = volumes && initSteps?.findLast(({ runIf }) => (runIf?.type ?? "freshVolume") === "freshVolume")
  const isOver = ({ stage, status }: Step): boolean =>
    stage === `init:${last?.name}` && (status === "Succeeded" || status === "Skipped")
  if (!last || !steps.some(isOver)) return []
  const initialiser = initialiserOf(instance)
  return volumesOf(state, instance)
    .filter(({ initializedFor }) => initializedFor?.[initialiser] === undefined)
    .map((volume) => ({ type: "VolumeInitialized", ...refOf(volume), for: initialiser }))
}
