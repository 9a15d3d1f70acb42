import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { BlobRef } from "../blob/model.ts"
import { needsToWrite } from "../config/decide.ts"
import { overLimits } from "../config/limits.ts"
import type { Config } from "../config/model.ts"
import { nameOfActor } from "../core/actor.ts"
import { keyOf, type Ref, type Target } from "../core/envelope.ts"
import { Natural, RefFields, Text } from "../core/fields.ts"
import { existing } from "../core/precondition.ts"
import { describe, refuse } from "../core/refusal.ts"
import { accept, type Decision, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { queueRun } from "../function/decide-runs.ts"
import { instanceTarget } from "../instance/decide.ts"
import type { State } from "../state.ts"
import { actionsAfter } from "./actions.ts"
import { rightsToRotate } from "./define.ts"
import { ApplySecretsEngine, DeleteSecretsEngine, findEngine } from "./engines.ts"
import { PLUGIN_TIMEOUT_MS } from "./model.ts"
import { nextRotationOf } from "./rotation-spec.ts"

/** Beyond what an engine may take, for its result to reach the log through an election. */
const CLAIM_MARGIN_MS = 30_000

const secretTarget = ({ namespace, name }: Ref): Target & { readonly kind: "secret" } => ({
  kind: "secret",
  namespace,
  name,
})

const failure = ({ namespace, name }: Ref, message: string): Decision =>
  accept({ type: "SecretRotationFailed", namespace, name, message })

export const RotateSecret = decider("RotateSecret", RefFields, {
  from: (state, ref) => [
    ...needsToWrite(state, "update", "secret", ref),
    ...rightsToRotate({ ...ref, rotation: state.secrets.get(keyOf(ref))?.dynamic?.rotation }),
  ],
  target: secretTarget,
  decide: (state, { namespace, name }) => {
    const target = secretTarget({ namespace, name })
    return Result.flatMap(existing(state.secrets.get(keyOf(target)), target), ({ dynamic }) =>
      dynamic
        ? accept({ type: "SecretRotationRequested", namespace, name })
        : refuse("Conflict", `The ${describe(target)} is static, so it has no engine to rotate it.`),
    )
  },
})

/**
 * Comes before an engine is asked, since that may change a password elsewhere. `revision` is that of the secret as the
 * leader saw it, so that of two leaders only one gets the claim. A function's run is queued with it.
 */
export const ClaimRotation = decider(
  "ClaimRotation",
  { ...RefFields, revision: Natural, input: Schema.optionalKey(BlobRef) },
  {
    from: "system",
    target: secretTarget,
    decide: (state, { namespace, name, revision, input }, circumstances) => {
      const ref = { namespace, name }
      const { dynamic, revision: present } = state.secrets.get(keyOf(ref)) ?? {}
      if (!dynamic || present !== revision || dynamic.claim || nextRotationOf(dynamic) === undefined)
        return refuse("Conflict", "The secret has changed.")
      const engine = findEngine(state, { namespace, name: dynamic.engine.name })
      if ((engine?.function === undefined) !== (input === undefined))
        return refuse("Conflict", "The engine has changed.")
      if (!engine?.function) {
        const until = circumstances.now + CLAIM_MARGIN_MS + (engine?.type === "plugin" ? PLUGIN_TIMEOUT_MS : 0)
        return accept({ type: "SecretRotationClaimed", ...ref, until })
      }
      return Result.match(queueRun(state, { namespace, name: engine.function, input }, circumstances), {
        onSuccess: (queued) => accept({ type: "SecretRotationClaimed", ...ref, run: queued.name }, queued),
        onFailure: ({ message }) =>
          accept({ type: "SecretRotationClaimed", ...ref }, { type: "SecretRotationFailed", ...ref, message }),
      })
    },
  },
)

const Claimed = { ...RefFields, claim: Natural }

function underClaim(
  state: State,
  command: Ref & { readonly claim: number },
  decide: (secret: Config) => Decision,
): Decision {
  const secret = state.secrets.get(keyOf(command))
  return secret?.dynamic?.claim?.index === command.claim ? decide(secret) : refuse("Conflict", "The claim has ended.")
}

/** `data` is sealed. */
export const CompleteRotation = decider(
  "CompleteRotation",
  { ...Claimed, data: Schema.Record(Text, Text), renewAt: Schema.optionalKey(Natural) },
  {
    from: "system",
    target: secretTarget,
    decide: (state, { data, renewAt, ...command }, circumstances) =>
      underClaim(state, command, (secret) => {
        const { namespace, name, generation } = secret
        const excess = overLimits(state, secretTarget(secret), data)
        if (excess && Result.isFailure(excess)) return failure(secret, excess.failure.message)
        const rotated: Event = { type: "SecretRotated", namespace, name, data, ...(renewAt && { renewAt }) }
        return accept(rotated, ...(generation > 0 ? actionsAfter(state, secret, circumstances) : []))
      }),
  },
)

export const FailRotation = decider(
  "FailRotation",
  { ...Claimed, message: Text },
  {
    from: "system",
    target: secretTarget,
    decide: (state, command) => underClaim(state, command, (secret) => failure(secret, command.message)),
  },
)

/** A node has given an instance its new files, and signalled it, for the reload that was asked for in that entry. */
export const ReportReload = decider(
  "ReportReload",
  { id: Text, index: Natural },
  {
    from: "node",
    target: ({ id }, state) => instanceTarget(state.instances.get(id) ?? { namespace: "", name: id.slice(0, 64) }),
    decide: (state, { id, index }, { actor }) => {
      const { nodeId, reload } = state.instances.get(id) ?? {}
      if (nodeId !== nameOfActor(actor)) return refuse("Forbidden", "The instance is on another node.")
      return reload?.index === index && !reload.isDone ? accept({ type: "InstanceReloaded", id }) : accept()
    },
  },
)

export const rotationDeciders = [
  ApplySecretsEngine,
  DeleteSecretsEngine,
  RotateSecret,
  ClaimRotation,
  CompleteRotation,
  FailRotation,
  ReportReload,
]
