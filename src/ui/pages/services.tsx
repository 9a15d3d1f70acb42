import type { VNode } from "preact"
import type { ViewOf } from "../../../domain/kinds.ts"
import { type InstanceUsageReport, USAGE_PATHS } from "../../contract/usage.ts"
import { read } from "../data/api.ts"
import { useAsk } from "../data/ask.ts"
import { useRows } from "../data/live.ts"
import { useAt } from "../data/moment.ts"
import { selectorOf } from "../data/query-text.ts"
import { toneOfView } from "../data/tone.ts"
import { bytes, dateOf, percent } from "../data/words.ts"
import { Card, Facts, Stat } from "../parts/layout.tsx"
import { Link, Meter, Urls } from "../parts/marks.tsx"
import { OutputCard } from "../parts/output.tsx"
import type { Column } from "../parts/table.tsx"
import { InstancesCard } from "./instances.tsx"
import type { KindPages, Of } from "./kind.tsx"
import { ServiceActions } from "./service-actions.tsx"

const READY: Column<ViewOf<"services">> = {
  heading: "Ready",
  width: 140,
  isMinor: true,
  sortBy: ({ instanceCounts }) => instanceCounts.ready,
  cell: (service) => {
    const { ready, desired } = service.instanceCounts
    return (
      <Meter value={ready} of={desired} tone={toneOfView(service)}>
        {ready}/{desired}
      </Meter>
    )
  },
}

function Top({ of: service }: Of<"services">): VNode {
  const { namespace, name, instanceCounts } = service
  const { ready, desired, upToDate } = instanceCounts
  const isLive = useAt() === undefined
  const usage = useAsk(
    [],
    isLive && (() => read<InstanceUsageReport>(USAGE_PATHS.instances, { namespace, service: name })),
    { everyMs: 5_000 },
  )
  const measured = usage.value?.items.filter(({ memUsedBytes }) => memUsedBytes !== undefined) ?? []
  const sum = (field: "cpuPercent" | "memUsedBytes" | "memLimitBytes"): number =>
    measured.reduce((total, one) => total + (one[field] ?? 0), 0)
  const [isMeasured, lack] = [measured.length > 0, isLive ? usage.isLoading && "measuring" : "not kept for the past"]
  return (
    <>
      <div class="stats">
        <Stat label="Ready" value={ready} note={`of ${desired}`}>
          <Meter value={ready} of={desired} tone={ready < desired ? "warn" : "good"} />
        </Stat>
        <Stat label="Up to date" value={upToDate} note={`of ${desired}`}>
          <Meter value={upToDate} of={desired} tone={upToDate < desired ? "busy" : "good"} />
        </Stat>
        <Stat
          label="Processor"
          value={isMeasured ? percent(sum("cpuPercent")) : "–"}
          note={lack || (isMeasured && "of a host")}
        >
          <Meter value={sum("cpuPercent")} of={100 * measured.length} />
        </Stat>
        <Stat label="Memory" value={isMeasured ? bytes(sum("memUsedBytes")) : "–"} note={lack}>
          <Meter value={sum("memUsedBytes")} of={sum("memLimitBytes")} />
        </Stat>
      </div>
      <InstancesCard from={useRows("instances", { namespace, service: name })} />
    </>
  )
}

function Main({ of }: Of<"services">): VNode {
  const { namespace, name, ingress, metadata } = of
  const { ownedBy } = metadata
  return (
    <>
      <OutputCard query={selectorOf({ namespace, service: name })} />
      <Card title="About">
        <Facts
          of={{
            Runs: <code>{of.image ?? of.process?.command}</code>,
            Digest: of.imageDigest && <code>{of.imageDigest}</code>,
            URL: ingress?.urls.length ? <Urls of={ingress.urls} /> : ingress?.warning,
            Address: of.discovery.vip && <code>{`${name}.${namespace}.rune  ${of.discovery.vip}`}</code>,
            Ports: of.ports?.map(({ name, port }) => `${name} ${port}`).join(", "),
            Release: ownedBy && (
              <Link plural="releases" of={{ namespace: ownedBy.namespace, name: ownedBy.release }}>
                {ownedBy.release}, revision {ownedBy.revision}
              </Link>
            ),
            Labels:
              Object.keys(of.labels ?? {}).length > 0 &&
              Object.entries(of.labels ?? {}).map(([key, value]) => (
                <span key={key} class="tag">
                  {key}={value}
                </span>
              )),
            Created: dateOf(metadata.createdAt),
          }}
        />
      </Card>
    </>
  )
}

export const servicePages: KindPages<"services"> = {
  useColumns: () => ({ READY: [READY] }),
  Actions: ServiceActions,
  Top,
  Main,
}
