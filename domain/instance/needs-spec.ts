import { fragmentsOf, mountsOf, type Reference, sourceOf } from "../config/reference-spec.ts"
import { restricts } from "../network/policy-spec.ts"
import { authTypeOf, secretOfAuth } from "../registry/auth-spec.ts"
import { mountsHost } from "../volume/mount-spec.ts"
import { opensHost } from "./container-spec.ts"
import { limitsOf } from "./resources-spec.ts"
import { weakensIsolation } from "./security-spec.ts"
import { runtimeOf, type TemplateSpec, takesHostPorts } from "./template.ts"

/** What a node may be unable to do. An instance that needs it is not placed there. */
export const FEATURES = [
  "container",
  "containerLimits",
  "networkPolicy",
  "process",
  "processAccount",
  "processLimits",
  "processUlimits",
  "processMounts",
  "processReadOnly",
  "processCapabilities",
  "processSyscalls",
] as const
export type Feature = (typeof FEATURES)[number]

export function featuresOf(template: TemplateSpec): Feature[] {
  const hasLimits = [template, ...(template.initSteps ?? [])].some(({ resources }) =>
    Object.values(limitsOf(resources)).some(Boolean),
  )
  const policed = restricts(template.networkPolicy) ? (["networkPolicy"] as const) : []
  if (runtimeOf(template) === "container")
    return hasLimits ? ["container", "containerLimits", ...policed] : ["container", ...policed]
  const security = template.process?.securityContext ?? {}
  const needs: Partial<Record<Feature, unknown>> = {
    process: true,
    processAccount: security.user ?? security.group,
    processLimits: hasLimits,
    processUlimits: template.ulimits,
    processMounts: mountsOf(template, "").length || template.volumes?.length || template.packages?.length,
    processReadOnly: security.readOnlyFS,
    processCapabilities: security.capabilities?.length,
    processSyscalls: security.allowedSyscalls?.length || security.deniedSyscalls?.length,
  }
  return FEATURES.filter((feature) => needs[feature])
}

/** Whether it can touch the node itself, or use the node's own place in the network or its credentials. */
export function reachesHost(template: TemplateSpec): boolean {
  const { securityContext, initSteps = [], health = {}, registry } = template
  return (
    runtimeOf(template) === "process" ||
    template.volumes?.some(mountsHost) ||
    takesHostPorts(template) ||
    (template.container !== undefined && opensHost(template.container)) ||
    [securityContext, ...initSteps.map((step) => step.securityContext)].some(weakensIsolation) ||
    Object.values(health).some(({ host }) => host !== undefined) ||
    (registry?.auth !== undefined && ["ecr", "helper"].includes(authTypeOf(registry.auth)))
  )
}

/** The secrets and configmaps that go into an instance. One without a key is used whole. */
export function referencesOf(template: TemplateSpec, namespace: string): Reference[] {
  const references: Reference[] = []
  for (const { env = {}, envFrom = [] } of [template, ...(template.initSteps ?? [])]) {
    for (const source of envFrom) references.push(sourceOf(source, namespace))
    for (const text of Object.values(env))
      if (text.includes("{{"))
        for (const fragment of fragmentsOf(text, namespace)) if (typeof fragment === "object") references.push(fragment)
  }
  for (const { source, items } of mountsOf(template, namespace))
    for (const { key } of items?.length ? items : [{ key: undefined }]) references.push({ ...source, key })
  return references
}

/** The secret that holds the service's own registry credentials, if one does. */
export const pullSecretOf = ({ registry }: TemplateSpec, home: string): Reference | undefined =>
  secretOfAuth(registry?.auth, home)
