import type { Config } from "../config/model.ts"
import { keyOf, type Ref, type Target } from "../core/envelope.ts"
import { describe, type Refusal } from "../core/refusal.ts"
import { briefly, type Manifest, type Release } from "../release/model.ts"
import type { State } from "../state.ts"
import { claimantKeyOf, type Volume } from "../volume/model.ts"
import { GENERATED_LABEL } from "./model.ts"
import type { Binding } from "./order-spec.ts"
import { meets } from "./version-spec.ts"

export const appTarget = ({ namespace, name }: Ref): Target => ({ kind: "app", namespace, name })

/** The manifest of a release that is installed, and not on its way out. */
export const manifestOf = (release: Release | undefined): Manifest | undefined =>
  release?.status.startsWith("uninstall") ? undefined : release?.latest.manifest

export const suits = (manifest: Manifest | undefined, { spec, version }: Omit<Binding, "app">): boolean =>
  manifest?.app !== undefined && manifest.name === spec && meets(manifest.app.version, version)

export const dependentsOf = (state: State, app: Ref): Release[] => state.releases.within("boundTo", keyOf(app))

export const volumesOfApp = (state: State, { namespace, name }: Ref): Volume[] =>
  state.volumes.within("claimant", claimantKeyOf(namespace, { kind: "service", name }))

export const titleOfNeed = ({ spec, version }: Omit<Binding, "app">): string => `${spec} ${version ?? ""}`.trimEnd()

const titleOfManifest = (manifest?: Manifest): string =>
  manifest?.app ? `${manifest.name} ${manifest.version}` : "no app"

/** Why a release cannot come to have this manifest: it would lack what it needs, or fail those that need it. */
export function brokenLink(state: State, ref: Ref, manifest: Manifest | undefined): Refusal | undefined {
  for (const binding of manifest?.app?.bindings ?? []) {
    const other = manifestOf(state.releases.get(keyOf({ ...ref, name: binding.app })))
    if (suits(other, binding)) continue
    const found = other?.app ? `is ${titleOfManifest(other)}` : "is not installed"
    const message = `The ${describe(appTarget(ref))} needs ${titleOfNeed(binding)}, but the app "${binding.app}" ${found}.`
    return { reason: "Conflict", message, field: `bind.${binding.spec}` }
  }
  for (const { name, latest } of dependentsOf(state, ref)) {
    const need = latest.manifest?.app?.bindings.find((one) => one.app === ref.name && !suits(manifest, one))
    if (!need) continue
    const message = `The ${describe(appTarget(ref))} would be ${titleOfManifest(manifest)}, but the app "${name}" uses it and needs ${titleOfNeed(need)}.`
    return { reason: "Conflict", message }
  }
  return undefined
}

export function refusalToRemove(state: State, ref: Ref): Refusal | undefined {
  const names = dependentsOf(state, ref).map(({ name }) => name)
  if (names.length === 0) return undefined
  const message = `The ${describe(appTarget(ref))} is in use by ${briefly(names)}. Destroy that first, or bind it to another app.`
  return { reason: "Conflict", message }
}

/** Data that was made with a generated password is lost without it. */
export function reasonToKeep(state: State, { namespace, labels }: Config): string | undefined {
  const name = labels[GENERATED_LABEL]
  return name && volumesOfApp(state, { namespace, name }).length > 0
    ? "It has the generated values that go with the app's volumes."
    : undefined
}
