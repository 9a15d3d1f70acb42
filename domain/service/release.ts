import * as Result from "effect/Result"
import { same } from "../core/same.ts"
import type { Event } from "../entry.ts"
import { isLive } from "../instance/model.ts"
import { type Health, healthFrom } from "../kind.ts"
import { pinsOf } from "../package/match.ts"
import type { State } from "../state.ts"
import type { Service } from "./model.ts"
import { hasStaleInputs } from "./plan.ts"
import { progressOf, standingOfService } from "./progress.ts"
import { layoutOf } from "./slots.ts"

export function healthOfService(state: State, service: Service): Health {
  if (hasStaleInputs(state, service)) return { status: "waiting" }
  const layout = layoutOf(state, service)
  const standing = standingOfService(state, service, layout, progressOf(state, service, layout))
  return service.scale === 0 && standing.status === "Failed" ? { status: "waiting" } : healthFrom(standing, "Running")
}

/** Makes the service run these digests of its image and packages, with a rollout only if none is about to begin. */
export function pinService(state: State, service: Service, digest?: string, packageDigests?: string): Event[] {
  const { namespace, name, scale, generation, templateGeneration, imageDigest, template } = service
  const pins = packageDigests ? Result.getOrUndefined(pinsOf(state, template, packageDigests)) : undefined
  const pin = (to: number): Event[] => [
    ...(digest ? [{ type: "ImagePinned", namespace, name, templateGeneration: to, digest } as const] : []),
    ...(pins ? [{ type: "PackagesPinned", namespace, name, templateGeneration: to, pins } as const] : []),
  ]
  if (hasStaleInputs(state, service)) return [{ type: "ServiceInputsChanged", namespace, name }, ...pin(generation + 1)]
  if ((!digest || imageDigest === digest) && (!pins || same(pins, template.pins))) return []
  const hasBegun = state.instances
    .within("owner", service.id)
    .some((instance) => isLive(instance) && instance.generation === templateGeneration)
  return hasBegun
    ? [{ type: "ServiceRestarted", namespace, name, scale }, ...pin(generation + 1)]
    : pin(templateGeneration)
}
