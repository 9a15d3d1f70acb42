import { Moon } from "lucide"
import type { VNode } from "preact"
import { useState } from "preact/hooks"
import type { ViewOf } from "../../../domain/kinds.ts"
import { hostPort } from "../../contract/host-port.ts"
import type { Rows } from "../data/collection.ts"
import { pluralOf } from "../data/place.ts"
import { selectorOf } from "../data/query-text.ts"
import { dateOf } from "../data/words.ts"
import { Card, Facts } from "../parts/layout.tsx"
import { Link } from "../parts/marks.tsx"
import { OutputCard } from "../parts/output.tsx"
import { ResourceTable } from "../parts/resource-table.tsx"
import { StageBar, Waterfall } from "../parts/stages.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import type { Column } from "../parts/table.tsx"
import type { KindPages } from "./kind.tsx"

type Instance = ViewOf<"instances">

const START_UP: Column<Instance> = {
  heading: "Start-up",
  width: 190,
  isMinor: true,
  cell: ({ timeline }) => <StageBar of={timeline} />,
}

const REVISION: Column<Instance> = {
  heading: "Template",
  width: 88,
  isMinor: true,
  cell: ({ metadata }) => <span class="tag">v{metadata.serviceGeneration}</span>,
  sortBy: ({ metadata }) => metadata.serviceGeneration,
}

interface Props {
  readonly from: Rows<Instance>
  readonly where?: (instance: Instance) => boolean
  /** They have several owners, on one node. */
  readonly isOfNode?: boolean
  readonly showsEnded?: boolean
}

export function InstancesCard({ from, where = () => true, isOfNode, showsEnded = false }: Props): VNode {
  const [withEnded, setWithEnded] = useState(showsEnded)
  const all = from.value?.filter(where) ?? []
  const [live, ended] = [all.filter(({ endedAt }) => !endedAt), all.filter(({ endedAt }) => endedAt)]
  const rows = withEnded ? [...live, ...ended] : live
  const instead = {
    ENDPOINTS: [],
    ...(isOfNode ? { READY: [START_UP], NODE: [] } : { READY: [START_UP, REVISION], SERVICE: [] }),
  }
  const aside = ended.length > 0 && (
    <button type="button" class="link" onClick={() => setWithEnded(!withEnded)}>
      {withEnded ? "Hide" : "Show"} {ended.length} ended
    </button>
  )
  return (
    <Card title="Instances" aside={aside}>
      <Loaded from={from}>
        {() =>
          rows.length > 0 ? (
            <ResourceTable
              plural="instances"
              rows={rows}
              instead={instead as Record<string, Column<Instance>[]>}
              showsNamespace={isOfNode}
            />
          ) : (
            <Empty icon={Moon} title="Nothing is running" />
          )
        }
      </Loaded>
    </Card>
  )
}

export const instancePages: KindPages<"instances"> = {
  isLiveOnly: true,
  hint: "Services, jobs and functions start them.",
  useColumns: () => ({ READY: [START_UP], ENDPOINTS: [] }),
  Main: ({ of: { namespace, name, timeline } }) => (
    <>
      <Card title="Start-up">
        <Waterfall of={timeline} />
      </Card>
      <OutputCard query={selectorOf({ namespace, instance: name })} />
    </>
  ),
  Side: ({ of }) => (
    <Card title="About">
      <Facts
        of={{
          Owner: (
            <Link
              plural={pluralOf(of.ownerKind) ?? "services"}
              of={{ namespace: of.namespace, name: of.serviceName }}
            />
          ),
          Node: of.nodeName && <Link plural="nodes" of={{ name: of.nodeName }} />,
          Runs: <code>{of.metadata.image ?? of.process?.command}</code>,
          Address: of.ip,
          Endpoints: of.endpoints?.map(({ host, port }) => hostPort(host, port)).join(", "),
          Restarts: of.metadata.restartCount,
          Started: of.startedAt && dateOf(of.startedAt),
          Ended: of.endedAt && dateOf(of.endedAt),
          "Exit code": of.exitCode,
        }}
      />
    </Card>
  ),
}
