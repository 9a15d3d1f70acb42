import { MISSING } from "../../../domain/app/answers.ts"
import { needsOf } from "../../../domain/app/app-spec.ts"
import { firstEditionOf } from "../../../domain/app/catalogue.ts"
import { compileApp } from "../../../domain/app/compile.ts"
import { deploymentOf } from "../../../domain/app/form.ts"
import { explain } from "../../../domain/core/decode.ts"
import { DEFAULT_NAMESPACE } from "../../../domain/namespace/model.ts"
import { agentScripts } from "../../contract/agent.ts"
import { Faulty } from "../fault.ts"
import type { Compiled, Inputs } from "../format.ts"
import { SPEC_KINDS, type Spec } from "../specs.ts"
import { givenTo, parseAppSpec, textAt } from "./read.ts"

/** What an install would make, with no cluster to ask: each dependency is an app of its spec's name. */
export async function renderApp([file = "", ...others]: readonly string[], inputs: Inputs): Promise<Compiled> {
  if (others.length > 0) throw new Faulty({ file, message: "an app spec is cast alone, not with other paths" })
  const spec = parseAppSpec(await textAt(file))
  if (inputs.mode === "apply") throw new Faulty({ file, message: "is an app spec; install it with `rune cast`" })
  const ref = {
    namespace: inputs.namespace ?? inputs.defaultNamespace ?? DEFAULT_NAMESPACE,
    name: inputs.release ?? spec.name,
  }
  const depends = needsOf(spec).map(({ name }) => ({ spec: name, app: name, candidates: [] }))
  const situation = { ...ref, edition: firstEditionOf(spec), revision: 0, depends, replicas: 1, isStopped: false }
  let generated = 0
  const { deployment, problems } = deploymentOf(situation, { values: await givenTo(inputs) }, () => `${++generated}`)
  const { resources, ...origin } = compileApp(deployment, await agentScripts())
  const lists: Readonly<Record<string, readonly Spec[] | undefined>> = resources
  return {
    resources: SPEC_KINDS.flatMap(({ name: kind, plural }) =>
      (lists[plural] ?? []).map((one) => ({ kind, plural, spec: one, placeOf: () => ({ file }) })),
    ),
    faults: problems.filter(({ message }) => message !== MISSING).map((one) => ({ file, message: explain(one) })),
    release: { ...ref, ...origin, values: {} },
  }
}
