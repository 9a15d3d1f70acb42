import { resolveInputs } from "../domain/config/inputs.ts"
import type { Config } from "../domain/config/model.ts"
import { sourceKeyOf } from "../domain/config/reference-spec.ts"
import { envelope, keyOf, type Ref, revise, touch } from "../domain/core/envelope.ts"
import { isWanted } from "../domain/instance/model.ts"
import type { RotationEvent } from "../domain/rotation/model.ts"
import type { Dynamic } from "../domain/rotation/rotation-spec.ts"
import { newVersion } from "./configs.ts"
import type { Draft, Reducers } from "./draft.ts"

const observe = (draft: Draft, ref: Ref, fieldsOf: (dynamic: Dynamic) => Partial<Dynamic>): void =>
  draft.update("secrets", keyOf(ref), (secret) => {
    const { dynamic } = secret
    return dynamic ? touch(secret, draft.state, { dynamic: { ...dynamic, ...fieldsOf(dynamic) } }) : secret
  })

/** The template keeps its generation, so no instance is replaced. Its other inputs stay, to roll it if they are stale. */
function reload(draft: Draft, ref: Ref, secret: string): void {
  const { state } = draft
  const service = state.services.get(keyOf(ref))
  if (!service) return
  const source = sourceKeyOf({ kind: "secret", namespace: ref.namespace, name: secret })
  const { inputs } = service.template
  const values = inputs && resolveInputs(state, ref.namespace, service.template).template.inputs?.[source]
  const template = values ? { ...service.template, inputs: { ...inputs, [source]: values } } : service.template
  draft.put("services", touch(service, state, { template }))
  for (const instance of state.instances.within("owner", service.id)) {
    if (!isWanted(instance) || instance.generation !== service.templateGeneration) continue
    const own = template.imageVolumes ? { ...instance.template, inputs: template.inputs } : template
    const due = instance.nodeId === undefined ? {} : { reload: { index: state.index, isDone: false } }
    draft.put("instances", touch(instance, state, { template: own, ...due }))
  }
}

export const rotationReducers: Reducers<RotationEvent> = {
  SecretsEngineCreated: (draft, { id, spec }) =>
    draft.put("secretsengines", { spec, ...envelope(id, spec, draft.state) }),
  SecretsEngineUpdated: (draft, { spec }) =>
    draft.update("secretsengines", keyOf(spec), (engine) => revise(engine, draft.state, { spec })),
  SecretsEngineDeleted: (draft, ref) => draft.remove("secretsengines", keyOf(ref)),
  SecretDefined: (draft, { id, labels, engine, rotation, ...ref }) => {
    const secret = draft.state.secrets.get(keyOf(ref)) ?? {
      labels,
      data: {},
      ...envelope(id, ref, draft.state),
      generation: 0,
    }
    const dynamic = { ...("dynamic" in secret && secret.dynamic), engine, rotation }
    draft.put("secrets", touch<Config>(secret, draft.state, { labels, dynamic }))
  },
  SecretEngineDropped: (draft, ref) =>
    draft.update("secrets", keyOf(ref), (secret) => touch(secret, draft.state, { dynamic: undefined })),
  SecretRotationRequested: (draft, ref) => observe(draft, ref, () => ({ requestedAt: draft.state.time })),
  SecretRotationClaimed: (draft, { until, run, ...ref }) =>
    observe(draft, ref, () => ({ requestedAt: undefined, claim: { index: draft.state.index, until, run } })),
  SecretRotated: (draft, { data, renewAt, ...ref }) => {
    observe(draft, ref, () => ({ claim: undefined, failure: undefined, rotatedAt: draft.state.time, renewAt }))
    newVersion(draft, { kind: "secret", ...ref }, () => data)
  },
  SecretRotationFailed: (draft, { message, ...ref }) =>
    observe(draft, ref, ({ failure }) => ({
      claim: undefined,
      failure: { at: draft.state.time, inARow: (failure?.inARow ?? 0) + 1, message },
    })),
  SecretActionFailed: () => {},
  ServiceReloaded: (draft, { secret, ...ref }) => reload(draft, ref, secret),
  InstanceReloaded: (draft, { id }) =>
    draft.update("instances", id, (instance) =>
      touch(instance, draft.state, { reload: instance.reload && { ...instance.reload, isDone: true } }),
    ),
}
