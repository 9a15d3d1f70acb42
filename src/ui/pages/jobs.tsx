import { Play } from "lucide"
import type { VNode } from "preact"
import type { ViewOf } from "../../../domain/kinds.ts"
import { spanOf } from "../../client/stages.ts"
import { submit } from "../data/api.ts"
import { useRows } from "../data/live.ts"
import { useNow } from "../data/moment.ts"
import { hrefOf } from "../data/place.ts"
import { selectorOf } from "../data/query-text.ts"
import { may } from "../data/session.ts"
import { toneOf } from "../data/tone.ts"
import { dateOf } from "../data/words.ts"
import { Action, Form } from "../parts/action.tsx"
import { Card, Facts } from "../parts/layout.tsx"
import { Link, Status } from "../parts/marks.tsx"
import { OutputCard } from "../parts/output.tsx"
import { ResourceTable } from "../parts/resource-table.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { InstancesCard } from "./instances.tsx"
import type { KindPages, Of } from "./kind.tsx"

const CHARTED_RUNS = 40

function Durations({ of: runs }: { readonly of: readonly ViewOf<"jobruns">[] }): VNode {
  const now = useNow()
  const lengthOf = ({ startTime, completionTime }: ViewOf<"jobruns">): number =>
    startTime ? Math.max(0, (completionTime ? Date.parse(completionTime) : now) - Date.parse(startTime)) : 0
  const longest = Math.max(1, ...runs.map(lengthOf))
  return (
    <div class="durations">
      {runs.map((run) => (
        <a key={run.id} href={hrefOf("jobruns", run)} title={`${run.name}: ${run.status}, ${spanOf(lengthOf(run))}`}>
          <i
            class={run.status === "Running" ? "busy" : toneOf(run.status)}
            style={{ height: `${(80 * lengthOf(run)) / longest}px` }}
          />
          {run.number}
        </a>
      ))}
      <small>Longest {spanOf(longest)}</small>
    </div>
  )
}

function Runs({ of: { id, namespace, name } }: Of<"jobs">): VNode {
  return (
    <>
      <Card title="Runs">
        <Loaded from={useRows("jobruns", { namespace })}>
          {(all) => {
            const runs = all.filter(({ jobId }) => jobId === id).sort((a, b) => b.number - a.number)
            if (runs.length === 0) return <Empty title="It has not run yet" />
            return (
              <>
                <Durations of={runs.slice(0, CHARTED_RUNS).reverse()} />
                <ResourceTable plural="jobruns" rows={runs} />
              </>
            )
          }}
        </Loaded>
      </Card>
      <OutputCard query={selectorOf({ namespace, service: name })} />
    </>
  )
}

export const jobPages: KindPages<"jobs"> = {
  useColumns: () => ({
    LAST: [
      { heading: "Last run", width: 130, isMinor: true, cell: ({ lastRun }) => lastRun && <Status of={lastRun} /> },
    ],
  }),
  Actions: ({ of: { namespace, name } }) => (
    <Action label="Run now" icon={Play} title={`Run ${name}`} isAllowed={may("update", "jobs", namespace)}>
      {(close) => (
        <Form
          verb="Run"
          close={close}
          perform={() => submit({ type: "RunJob", namespace, name }).then(() => `${name} has a new run.`)}
        >
          <p>This starts a run at once, whatever the schedule says.</p>
        </Form>
      )}
    </Action>
  ),
  Main: Runs,
  Side: ({ of }) => (
    <Card title="About">
      <Facts
        of={{
          Runs: <code>{of.template.image ?? of.template.process?.command}</code>,
          Schedule: of.schedule && <code>{[of.schedule, of.timeZone].join(" ")}</code>,
          "Next run": of.nextRunTime && dateOf(of.nextRunTime),
          "Runs so far": of.runCount,
        }}
      />
    </Card>
  ),
}

export const jobRunPages: KindPages<"jobruns"> = {
  hint: "Jobs make them.",
  Main: ({ of: { namespace, name } }) => (
    <InstancesCard from={useRows("instances", { namespace })} where={({ jobRun }) => jobRun === name} showsEnded />
  ),
  Side: ({ of }) => (
    <Card title="About">
      <Facts
        of={{
          Job: <Link plural="jobs" of={{ namespace: of.namespace, name: of.jobName }} />,
          Trigger: of.trigger,
          Succeeded: `${of.counts.succeeded} of ${of.counts.total}`,
          "Exit code": of.exitCode,
          Started: of.startTime && dateOf(of.startTime),
          Ended: of.completionTime && dateOf(of.completionTime),
        }}
      />
    </Card>
  ),
}
