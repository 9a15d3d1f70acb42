import { keyOf } from "../core/envelope.ts"
import type { TemplateSpec } from "../instance/template.ts"
import type { JobSpec } from "../job/job-spec.ts"
import type { Planner } from "../planner.ts"
import type { ServiceSpec } from "../service/model.ts"
import type { State } from "../state.ts"
import { archivesOf, ForgetArchive } from "./decide.ts"
import { archiveKey } from "./model.ts"

/** How long an upload has to be cast, and how often unused ones are looked for. */
const GRACE_MS = 60 * 60_000

/** All that may yet be run in a namespace, but for the revisions that releases keep. */
function* templatesIn(state: State, namespace: string): Generator<TemplateSpec | undefined> {
  const prefix = keyOf({ namespace, name: "" })
  for (const { template, fallback } of state.services.values(prefix)) yield* [template, fallback?.template]
  for (const { spec } of state.jobs.values(prefix)) yield spec.template
  for (const { template } of state.jobRuns.values(prefix)) yield template
}

function usedIn(state: State, namespaces: ReadonlySet<string>): Set<string> {
  const used = new Set<string>()
  const note = (namespace: string, template: TemplateSpec | undefined): void => {
    if (template?.volumes) for (const digest of archivesOf(template)) used.add(archiveKey(namespace, digest))
  }
  for (const namespace of namespaces) for (const template of templatesIn(state, namespace)) note(namespace, template)
  for (const { specs } of state.renderings.values()) {
    for (const service of (specs.services ?? []) as ServiceSpec[]) note(service.namespace, service)
    for (const job of (specs.jobs ?? []) as JobSpec[]) note(job.namespace, job.template)
  }
  return used
}

/** Lets go of the archives that nothing mounts or could be rolled back to. */
export const archivePlanner: Planner = {
  name: "archives",
  watches: ["archives"],
  plan(state, _changes, _observations, now) {
    if (state.archives.size === 0) return { intents: [] }
    const old = [...state.archives.values()].filter(({ uploadedAt }) => uploadedAt + GRACE_MS <= now)
    const used = old.length > 0 ? usedIn(state, new Set(old.map(({ namespace }) => namespace))) : undefined
    const intents = old
      .filter(({ namespace, digest }) => !used?.has(archiveKey(namespace, digest)))
      .map(({ namespace, digest }) => ({ command: ForgetArchive.make({ namespace, digest }) }))
    return { intents, wakeAt: now + GRACE_MS }
  },
}
