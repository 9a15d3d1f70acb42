import * as Result from "effect/Result"
import { findConfig } from "../config/inputs.ts"
import type { Config } from "../config/model.ts"
import { isDeleting, keyOf } from "../core/envelope.ts"
import { describe } from "../core/refusal.ts"
import type { Circumstances } from "../decider.ts"
import type { Event } from "../entry.ts"
import { referencesOf } from "../instance/needs-spec.ts"
import { TriggerJob } from "../job/decide-runs.ts"
import type { Service } from "../service/model.ts"
import type { State } from "../state.ts"
import { actionsOf } from "./rotation-spec.ts"

/** A running program's variables cannot be changed, so such a service is rolled, as for any change of a secret. */
const isInVariables = (state: State, secret: Config, { template: { env, envFrom }, namespace }: Service): boolean =>
  referencesOf({ env, envFrom }, namespace).some((reference) => findConfig(state, reference) === secret)

/** What follows a rotation, in the same entry. An action that cannot be taken is noted, and undoes nothing. */
export function actionsAfter(state: State, secret: Config, circumstances: Circumstances): Event[] {
  const { namespace } = secret
  const { reload, restart, jobs } = actionsOf(secret.dynamic?.rotation)
  const failed = (message: string): Event[] => [{ type: "SecretActionFailed", namespace, name: secret.name, message }]
  const onService = (name: string, act: (service: Service) => Event[]): Event[] => {
    const service = state.services.get(keyOf({ namespace, name }))
    if (!service || isDeleting(service)) return failed(`There is no ${describe({ kind: "service", namespace, name })}.`)
    return service.scale > 0 ? act(service) : []
  }
  return [
    ...reload.flatMap((name) =>
      onService(name, (service) =>
        isInVariables(state, secret, service)
          ? []
          : [{ type: "ServiceReloaded", namespace, name, secret: secret.name }],
      ),
    ),
    ...restart.flatMap((name) =>
      onService(name, ({ scale }) => [{ type: "ServiceRestarted", namespace, name, scale }]),
    ),
    ...jobs.flatMap((name) => {
      const decision = TriggerJob.decide(
        state,
        TriggerJob.make({ namespace, name, trigger: "rotation" }),
        circumstances,
      )
      return Result.getOrElse(decision, ({ message }) => failed(message))
    }),
  ]
}
