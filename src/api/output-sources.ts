import { groupBy } from "effect/Array"
import { type Envelope, keyOf } from "../../domain/core/envelope.ts"
import { type Instance, isLive } from "../../domain/instance/model.ts"
import { isActive, type JobRun } from "../../domain/job/model.ts"
import { instancesOfRun, runsOf } from "../../domain/job/runs.ts"
import type { State } from "../../domain/state.ts"
import type { Talker } from "../contract/output.ts"

/** Which instances speak for a resource. */
export interface Sources {
  present(state: State, row: Envelope): Instance[]
  previous(state: State, row: Envelope): Instance[]
  /** No other will join them, so following ends when they do. */
  areAll?(state: State, row: Envelope): boolean
}

const isPlaced = ({ nodeId }: Instance): boolean => nodeId !== undefined
const lastFirst = (a: Instance, b: Instance): number => b.createdAt - a.createdAt || b.revision - a.revision

/** The live ones, and while none runs, the last that ended, which can say why. */
function speakersAmong(instances: readonly Instance[]): Instance[] {
  const placed = instances.filter(isPlaced)
  const live = placed.filter(isLive).sort((a, b) => a.ordinal - b.ordinal)
  const ended = placed.filter((one) => !isLive(one)).sort((a, b) => b.revision - a.revision)
  return live.some(({ whereabouts }) => whereabouts) ? live : [...ended.slice(0, 1), ...live]
}

/** The last that ended in each of a service's ordinals, or the one before an instance in its own. */
function predecessorsOf(state: State, row: Envelope): Instance[] {
  const heir = row.owner && state.instances.get(row.id)
  const ended = state.instances
    .within("owner", row.owner?.id ?? row.id)
    .filter((one) => !isLive(one) && isPlaced(one))
    .filter((one) => !heir || (one.ordinal === heir.ordinal && one.createdAt < heir.createdAt))
  return Object.values(groupBy(ended.sort(lastFirst), ({ ordinal }) => String(ordinal))).map(([last]) => last)
}

/** Every attempt at every index. */
const attemptsOf = (state: State, run: JobRun | undefined): Instance[] =>
  (run ? instancesOfRun(state, run) : [])
    .filter(isPlaced)
    .sort((a, b) => a.ordinal - b.ordinal || a.failures - b.failures)

const startedRunsOf = (state: State, jobId = ""): JobRun[] => runsOf(state, jobId).filter(({ startedAt }) => startedAt)

export const SOURCES: Readonly<Record<Talker, Sources>> = {
  services: {
    present: (state, { id }) => speakersAmong(state.instances.within("owner", id)),
    previous: predecessorsOf,
  },
  instances: {
    present: (state, { id }) => speakersAmong([state.instances.get(id) ?? []].flat()),
    previous: predecessorsOf,
    areAll: (state, { id }) => state.instances.get(id)?.nodeId !== undefined,
  },
  jobs: {
    present: (state, { id }) =>
      startedRunsOf(state, id)
        .filter((run, at, all) => isActive(run) || at === all.length - 1)
        .flatMap((run) => attemptsOf(state, run)),
    previous: (state, { id }) => attemptsOf(state, startedRunsOf(state, id).at(-2)),
  },
  jobruns: {
    present: (state, row) => attemptsOf(state, state.jobRuns.get(keyOf(row))),
    previous(state, row) {
      const number = state.jobRuns.get(keyOf(row))?.number ?? 0
      return attemptsOf(
        state,
        startedRunsOf(state, row.owner?.id).findLast((run) => run.number < number),
      )
    },
    areAll: (state, row) => state.jobRuns.get(keyOf(row))?.endedAt !== undefined,
  },
}
