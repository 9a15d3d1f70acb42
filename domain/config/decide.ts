import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right, Verb } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { keyOf, type Ref, type Target } from "../core/envelope.ts"
import { ConditionFields, type Labels, Natural, RefFields, Text } from "../core/fields.ts"
import { MAX_OBJECT_BYTES } from "../core/limits.ts"
import { existing, writable } from "../core/precondition.ts"
import { describe, notFound, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, type Decision, decider, type Rules } from "../decider.ts"
import type { Event } from "../entry.ts"
import { secretUsersOf } from "../ingress/sites.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import { defineSecret, rightsToRotate } from "../rotation/define.ts"
import type { State } from "../state.ts"
import { overLimits } from "./limits.ts"
import {
  type Config,
  ConfigmapData,
  ConfigmapSpec,
  type Data,
  MAX_SECRET_KEYS,
  SecretSpec,
  TABLE_OF,
  versionKey,
} from "./model.ts"
import { consumersOf, rightsOverConsumers } from "./reach.ts"
import type { ConfigKind } from "./reference-spec.ts"

/** Sealing makes a value half as large again, and adds a little to each. */
const MAX_STORED_CHARS = { configmap: MAX_OBJECT_BYTES, secret: 2 * MAX_OBJECT_BYTES }

type Conditional = Ref & { readonly ifGeneration?: number }

const targetOf = (kind: ConfigKind, { namespace, name }: Ref): Target & { readonly kind: ConfigKind } => ({
  kind,
  namespace,
  name,
})
const rowOf = (state: State, kind: ConfigKind, ref: Ref): Config | undefined => state[TABLE_OF[kind]].get(keyOf(ref))
const needs = (verb: Verb, kind: ConfigKind, { namespace }: Ref): readonly Right[] => [
  right(verb, TABLE_OF[kind], namespace),
]

export const needsToWrite = (state: State, verb: Verb, kind: ConfigKind, ref: Ref): readonly Right[] => [
  ...needs(verb, kind, ref),
  ...rightsOverConsumers(state, kind, ref),
]

const needsToApply = (state: State, kind: ConfigKind, ref: Ref): readonly Right[] =>
  needsToWrite(state, rowOf(state, kind, ref) ? "update" : "create", kind, ref)

/** A new version with this data, unless it has that already. */
function changeTo(state: State, kind: ConfigKind, config: Config, data: Data): Decision {
  const target = targetOf(kind, config)
  const entries = Object.entries(data)
  if (entries.length === 0) return refuse("Invalid", `The ${describe(target)} would have no keys left.`)
  if (entries.reduce((sum, [key, value]) => sum + key.length + value.length, 0) > MAX_STORED_CHARS[kind])
    return refuse("Invalid", `The ${describe(target)} would be over the limit of 1 MiB.`)
  if (kind === "secret" && entries.length > MAX_SECRET_KEYS)
    return refuse("Invalid", `The ${describe(target)} would be over the limit of ${MAX_SECRET_KEYS} keys.`)
  if (same(config.data, data)) return accept()
  const excess = overLimits(state, target, data)
  if (excess) return excess
  const set = Object.fromEntries(entries.filter(([key, value]) => config.data[key] !== value))
  return accept({
    type: "ConfigChanged",
    ...target,
    set,
    unset: Object.keys(config.data).filter((key) => !Object.hasOwn(data, key)),
  })
}

const applying = (
  kind: ConfigKind,
): Rules<{
  readonly spec: Ref & { readonly labels?: Labels; readonly data?: Data }
  readonly ifGeneration?: number
}> => ({
  from: (state, { spec }) => needsToApply(state, kind, spec),
  target: ({ spec }) => targetOf(kind, spec),
  before: (state, { spec }) => ensureNamespace(state, spec.namespace),
  decide: (state, { spec, ifGeneration }, { newId }) => {
    const { labels = {}, data = {} } = spec
    const target = targetOf(kind, spec)
    return Result.flatMap(writable(rowOf(state, kind, spec), target, ifGeneration), (config) => {
      if (!config)
        return (
          overLimits(state, target, data) ?? accept({ type: "ConfigCreated", ...target, id: newId(), labels, data })
        )
      const relabelling: Event[] = same(config.labels, labels) ? [] : [{ type: "ConfigRelabelled", ...target, labels }]
      return Result.map(changeTo(state, kind, config, data), (events) => [...relabelling, ...events])
    })
  },
})

const onExisting = <Command extends Conditional>(
  verb: Verb,
  kind: ConfigKind,
  decide: (state: State, config: Config, command: Command) => Decision,
): Rules<Command> => ({
  from: (state, command) => (verb === "update" ? needsToWrite(state, verb, kind, command) : needs(verb, kind, command)),
  target: (command) => targetOf(kind, command),
  decide: (state, command) =>
    Result.flatMap(existing(rowOf(state, kind, command), targetOf(kind, command), command.ifGeneration), (config) =>
      decide(state, config, command),
    ),
})

const patching = (
  kind: ConfigKind,
): Rules<Conditional & { readonly data?: Data; readonly unset?: readonly string[] }> =>
  onExisting("update", kind, (state, config, { data, unset = [] }) => {
    if (config.dynamic)
      return refuse(
        "Conflict",
        `The ${describe(targetOf(kind, config))} is dynamic, so only its engine sets its values.`,
      )
    const absent = unset.find((key) => !Object.hasOwn(config.data, key))
    if (absent !== undefined)
      return refuse("NotFound", `The ${describe(targetOf(kind, config))} has no key "${absent.slice(0, 256)}".`)
    const dropped = new Set(unset)
    return changeTo(state, kind, config, {
      ...Object.fromEntries(Object.entries(config.data).filter(([key]) => !dropped.has(key))),
      ...data,
    })
  })

/** Makes a new version with an old one's data. Left out, that is the one before the present. */
const rollingBack = (kind: ConfigKind): Rules<Conditional & { readonly version?: number }> =>
  onExisting("update", kind, (state, config, { version = config.generation - 1 }) => {
    const target = targetOf(kind, config)
    const earlier = state.configVersions.get(versionKey(config.id, version))
    if (!earlier) return refuse("NotFound", `The ${describe(target)} has no version ${version}.`)
    return same(earlier.data, config.data) ? accept() : accept({ type: "ConfigRolledBack", ...target, version })
  })

const deleting = (kind: ConfigKind): Rules<Conditional> =>
  onExisting("delete", kind, (state, config) => {
    const target = targetOf(kind, config)
    const [workload] = consumersOf(state, kind, config)
    const [tls] = kind === "secret" ? secretUsersOf(state, config) : []
    const user = workload ?? tls?.user
    if (!user) return accept({ type: "ConfigDeleted", ...target })
    const who =
      user.namespace === config.namespace ? `${user.kind} "${user.name}"` : `a ${user.kind} of another namespace`
    return refuse("Conflict", `The ${describe(target)} is used by ${who}.`)
  })

const Named = { ...RefFields, ...ConditionFields }
const Unset = { unset: Schema.optionalKey(Schema.Array(Text)) }
const Version = { version: Schema.optionalKey(Natural) }
const { data, dataBase64 } = SecretSpec.fields

const applyingValues = applying("secret")

export const ApplySecret = decider(
  "ApplySecret",
  { spec: SecretSpec, ...ConditionFields },
  {
    ...applyingValues,
    from: (state, { spec }) => [...needsToApply(state, "secret", spec), ...rightsToRotate(spec)],
    decide(state, command, circumstances) {
      const { spec, ifGeneration } = command
      const { namespace, name, engine } = spec
      const current = rowOf(state, "secret", spec)
      if (engine)
        return Result.flatMap(writable(current, targetOf("secret", spec), ifGeneration), () =>
          defineSecret(state, spec, engine, current, circumstances.newId),
        )
      const dropping: Event[] = current?.dynamic ? [{ type: "SecretEngineDropped", namespace, name }] : []
      return Result.map(applyingValues.decide(state, command, circumstances), (events) => [...dropping, ...events])
    },
  },
)

/** From a server's runefile. */
export const ConfigureSecret = decider(
  "ConfigureSecret",
  { spec: SecretSpec, overwrite: Schema.Boolean },
  {
    from: "system",
    target: ({ spec }) => targetOf("secret", spec),
    decide: (state, { spec, overwrite }, circumstances) => {
      if (!state.namespaces.get(spec.namespace))
        return notFound({ kind: "namespace", namespace: "", name: spec.namespace })
      const isKept = !overwrite && rowOf(state, "secret", spec)
      return isKept ? accept() : ApplySecret.decide(state, ApplySecret.make({ spec }), circumstances)
    },
  },
)

export const ApplyConfigmap = decider(
  "ApplyConfigmap",
  { spec: ConfigmapSpec, ...ConditionFields },
  applying("configmap"),
)
export const PatchSecret = decider("PatchSecret", { ...Named, data, dataBase64, ...Unset }, patching("secret"))
export const PatchConfigmap = decider(
  "PatchConfigmap",
  { ...Named, data: Schema.optionalKey(ConfigmapData), ...Unset },
  patching("configmap"),
)
export const RollbackSecret = decider("RollbackSecret", { ...Named, ...Version }, rollingBack("secret"))
export const RollbackConfigmap = decider("RollbackConfigmap", { ...Named, ...Version }, rollingBack("configmap"))
export const DeleteSecret = decider("DeleteSecret", Named, deleting("secret"))
export const DeleteConfigmap = decider("DeleteConfigmap", Named, deleting("configmap"))

/** Puts on record who saw which version. The caller opens it once this has committed. */
export const RevealSecret = decider(
  "RevealSecret",
  { ...Named, ...Version },
  onExisting("reveal", "secret", (state, config, { version = config.generation }) =>
    state.configVersions.get(versionKey(config.id, version))
      ? accept({ type: "SecretRevealed", namespace: config.namespace, name: config.name, version })
      : refuse("NotFound", `The ${describe(targetOf("secret", config))} has no version ${version}.`),
  ),
)

export const configDeciders = [
  ApplySecret,
  ConfigureSecret,
  ApplyConfigmap,
  PatchSecret,
  PatchConfigmap,
  RollbackSecret,
  RollbackConfigmap,
  DeleteSecret,
  DeleteConfigmap,
  RevealSecret,
]
