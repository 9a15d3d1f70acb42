import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { holds, right } from "../access/rights.ts"
import { TABLE_OF } from "../config/model.ts"
import { isDeleting, type Target } from "../core/envelope.ts"
import { ConditionFields, Name } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider, type Tagged } from "../decider.ts"
import { deletionsOfIngress, isTlsUsedElsewhere } from "../ingress/claims.ts"
import { isUninstalled } from "../release/kind.ts"
import type { State } from "../state.ts"
import { lendsVolumes, storageDeletionsIn } from "../volume/namespace.ts"
import { DEFAULT_NAMESPACE, NamespaceSpec } from "./model.ts"
import { limitsInstances } from "./quota.ts"

const namespaceTarget = (name: string): Target => ({ kind: "namespace", namespace: "", name })

const CONTENTS = [
  "services",
  "jobs",
  "secrets",
  "configmaps",
  "functions",
  "volumes",
  "snapshots",
  "gateways",
  "routes",
  "secretsengines",
] as const

export const isEmptyNamespace = (state: State, name: string): boolean =>
  CONTENTS.every((table) => state[table].values(`${name}/`)[Symbol.iterator]().next().done)

export const ApplyNamespace = decider(
  "ApplyNamespace",
  { spec: NamespaceSpec, ...ConditionFields },
  {
    from: (state, { spec }, actor) => {
      const current = state.namespaces.get(spec.name)
      const deploying = right("update", "services", spec.name)
      // A file that only restates its namespace can be cast by someone who is confined to it.
      if (current && same(current.spec, spec) && holds(state, actor, deploying)) return [deploying]
      return [right(current ? "update" : "create", "namespaces")]
    },
    target: ({ spec }) => namespaceTarget(spec.name),
    decide: (state, { spec, ifGeneration }, { newId }) =>
      Result.flatMap(writable(state.namespaces.get(spec.name), namespaceTarget(spec.name), ifGeneration), (current) => {
        if (!current) return accept({ type: "NamespaceCreated", id: newId(), spec })
        const [global] = state.services.within("global", spec.name)
        if (global && limitsInstances(spec.quota))
          return refuse(
            "Conflict",
            `Service "${global.name}" is global, so a quota cannot bound its instances.`,
            "quota",
          )
        return same(current.spec, spec) ? accept() : accept({ type: "NamespaceUpdated", spec })
      }),
  },
)

/** What must run before something is put in a namespace. It is refused if the namespace is being deleted. */
export function ensureNamespace(state: State, name: string): readonly Tagged[] {
  const namespace = state.namespaces.get(name)
  return namespace && !isDeleting(namespace) ? [] : [ApplyNamespace.make({ spec: { name } })]
}

export const DeleteNamespace = decider(
  "DeleteNamespace",
  { name: Name, force: Schema.optionalKey(Schema.Boolean), ...ConditionFields },
  {
    from: (_, { name, force }) => [
      right("delete", "namespaces"),
      ...(force ? CONTENTS.map((table) => right("delete", table, name)) : []),
    ],
    target: ({ name }) => namespaceTarget(name),
    decide: (state, { name, force, ifGeneration }) => {
      const namespace = state.namespaces.get(name)
      if (namespace && isDeleting(namespace)) return accept()
      return Result.flatMap(existing(namespace, namespaceTarget(name), ifGeneration), () => {
        if (name === DEFAULT_NAMESPACE) return refuse("Conflict", `The "${name}" namespace cannot be deleted.`)
        const releases = [...state.releases.values(`${name}/`)]
        const installed = releases.find((release) => !isUninstalled(release))
        if (installed && !force)
          return refuse(
            "Conflict",
            `Namespace "${name}" still has the release "${installed.name}". Uninstall it, or use force.`,
          )
        const [stack] = state.stacks.values(`${name}/`)
        if (stack)
          return refuse(
            "Conflict",
            `Namespace "${name}" still has the stack "${stack.name}". Delete or forget it first.`,
          )
        if (!force && !isEmptyNamespace(state, name))
          return refuse("Conflict", `Namespace "${name}" still has resources. Use force to delete them with it.`)
        const usedInside = (["secret", "configmap"] as const).flatMap((kind) => [
          ...state.services.sorted("uses", `${kind} ${name}/`),
          ...state.jobs.sorted("uses", `${kind} ${name}/`),
          ...state.stacks.sorted("uses", `${kind} ${name}/`),
        ])
        if (usedInside.some((service) => service.namespace !== name && !isDeleting(service)))
          return refuse(
            "Conflict",
            `A service or job of another namespace uses a secret or configmap in namespace "${name}".`,
          )
        if (isTlsUsedElsewhere(state, name))
          return refuse("Conflict", `Another namespace uses a secret in namespace "${name}" for TLS.`)
        if (lendsVolumes(state, name))
          return refuse("Conflict", `An instance of another namespace uses a volume in namespace "${name}".`)
        const services = [...state.services.values(`${name}/`)].filter((service) => !isDeleting(service))
        return Result.succeed([
          { type: "NamespaceDeletionRequested", name } as const,
          ...releases.map((release) => ({ type: "ReleasePurged", namespace: name, name: release.name }) as const),
          ...deletionsOfIngress(state, name),
          ...(["secret", "configmap"] as const).flatMap((kind) =>
            Array.from(
              state[TABLE_OF[kind]].values(`${name}/`),
              (config) => ({ type: "ConfigDeleted", kind, namespace: name, name: config.name }) as const,
            ),
          ),
          ...Array.from(
            state.secretsengines.values(`${name}/`),
            (engine) => ({ type: "SecretsEngineDeleted", namespace: name, name: engine.name }) as const,
          ),
          ...[...state.functions.values(`${name}/`)]
            .filter((row) => !isDeleting(row))
            .map((row) => ({ type: "FunctionDeletionRequested", namespace: name, name: row.name }) as const),
          ...[...state.jobs.values(`${name}/`)]
            .filter((job) => !isDeleting(job))
            .map((job) => ({ type: "JobDeletionRequested", namespace: name, name: job.name }) as const),
          ...storageDeletionsIn(state, name),
          ...services.map(
            (service) => ({ type: "ServiceDeletionRequested", namespace: name, name: service.name }) as const,
          ),
        ])
      })
    },
  },
)

export const FinalizeNamespace = decider(
  "FinalizeNamespace",
  { name: Name },
  {
    from: "system",
    target: ({ name }) => namespaceTarget(name),
    decide: (state, { name }) => {
      const namespace = state.namespaces.get(name)
      return namespace && isDeleting(namespace) && isEmptyNamespace(state, name)
        ? accept({ type: "NamespaceDeleted", name })
        : refuse("Conflict", `Namespace "${name}" is not ready to go.`)
    },
  },
)

export const namespaceDeciders = [ApplyNamespace, DeleteNamespace, FinalizeNamespace]
