import type { VNode } from "preact"
import { useEffect, useState } from "preact/hooks"
import type { ViewOf } from "../../../domain/kinds.ts"
import type { HostStatus } from "../../contract/observe.ts"
import { type NodeUsageReport, USAGE_PATHS } from "../../contract/usage.ts"
import { observe, read } from "../data/api.ts"
import { useAsk } from "../data/ask.ts"
import { useRows } from "../data/live.ts"
import { useAt } from "../data/moment.ts"
import { selectorOf } from "../data/query-text.ts"
import { bytes, dateOf, percent } from "../data/words.ts"
import { Chart } from "../parts/chart.tsx"
import { Card, Facts, Stat } from "../parts/layout.tsx"
import { Meter } from "../parts/marks.tsx"
import { OutputCard } from "../parts/output.tsx"
import { Unanswered } from "../parts/states.tsx"
import type { Column } from "../parts/table.tsx"
import { InstancesCard } from "./instances.tsx"
import type { KindPages, Of } from "./kind.tsx"

const SAMPLE_MS = 2_000
const KEPT_SAMPLES = 150

function useNodeColumns(): Record<string, Column<ViewOf<"nodes">>[]> {
  const isLive = useAt() === undefined
  const { value } = useAsk([], isLive && (() => read<NodeUsageReport>(USAGE_PATHS.nodes)), {
    everyMs: 5_000,
  })
  const usage = new Map(value?.items.map((one) => [one.name, one]))
  const column = (heading: string, shareOf: (name: string) => number): Column<ViewOf<"nodes">> => ({
    heading,
    width: 150,
    isMinor: true,
    sortBy: ({ name }) => shareOf(name) || 0,
    cell: ({ name }) =>
      !Number.isNaN(shareOf(name)) && (
        <Meter value={shareOf(name)} of={100}>
          {percent(shareOf(name))}
        </Meter>
      ),
  })
  const processor = column("Processor", (name) => Number(usage.get(name)?.cpuPercent))
  const memory = column(
    "Memory",
    (name) => (100 * Number(usage.get(name)?.memUsedBytes)) / Number(usage.get(name)?.memLimitBytes),
  )
  const instances = { heading: "Instances", width: 96, isMinor: true, cell: (node: ViewOf<"nodes">) => node.instances }
  return isLive ? { INSTANCES: [{ ...instances, sortBy: instances.cell }, processor, memory] } : {}
}

interface Sample extends HostStatus {
  readonly time: number
}

type Counter = (host: HostStatus) => number | undefined

/** Hosts keep no series, so the charts begin when the page opens. */
function Traffic({ samples }: { readonly samples: readonly Sample[] }): VNode {
  const later = samples.slice(1)
  const perSecond = (counter: Counter): number[] =>
    later.map((sample, at) => {
      const before = samples[at] ?? sample
      return Math.max(0, (1000 * ((counter(sample) ?? 0) - (counter(before) ?? 0))) / (sample.time - before.time))
    })
  const chart = (
    title: string,
    format: (value: number) => string,
    counters: Readonly<Record<string, Counter>>,
  ): VNode => (
    <Card title={title}>
      {later.length < 2 ? (
        <div class="skeleton gauge" />
      ) : (
        <Chart
          label={title}
          height={110}
          format={format}
          times={later.map(({ time }) => time)}
          traces={Object.entries(counters).map(([label, counter], at) => ({
            label,
            colour: `series-${at}`,
            values: perSecond(counter),
          }))}
        />
      )}
    </Card>
  )
  const rate = (value: number): string => `${bytes(value)}/s`
  return (
    <div class="thirds">
      {chart("Processor", percent, {
        user: (host) => host.cpuUser / host.cpuCores / 10,
        system: (host) => host.cpuSys / host.cpuCores / 10,
      })}
      {chart("Network", rate, { received: (host) => host.netRecvBytes, sent: (host) => host.netSentBytes })}
      {chart("Disk", rate, { read: (host) => host.diskReadBytes, written: (host) => host.diskWriteBytes })}
    </div>
  )
}

function Top({ of: { id, name, requested, resources = { cpu: 0, memory: 0 } } }: Of<"nodes">): VNode {
  const { value: report } = useAsk([], useAt() === undefined && (() => observe.hosts({ node: name })), {
    everyMs: SAMPLE_MS,
  })
  const [samples, setSamples] = useState<readonly Sample[]>([])
  const host = report?.items[0]
  useEffect(() => setSamples(host ? [...samples.slice(-KEPT_SAMPLES), { ...host, time: Date.now() }] : []), [host])
  const share = (label: string, used: number, of: number, format = bytes): VNode => (
    <Stat label={label} value={format(used)} note={`of ${format(of)}`}>
      <Meter value={used} of={of} />
    </Stat>
  )
  return (
    <>
      <Unanswered nodes={report?.unanswered} />
      <div class="stats">
        {share("Cores requested", requested.cpu, resources.cpu, (millicores) => `${millicores / 1000}`)}
        {share("Memory requested", requested.memory, resources.memory)}
        {host && share("Memory in use", host.memUsed, host.memTotal)}
        {host && share("Disk in use", host.diskTotalBytes - host.diskFreeBytes, host.diskTotalBytes)}
      </div>
      {host && <Traffic samples={samples} />}
      <InstancesCard from={useRows("instances", { isLiveOnly: true })} where={({ nodeId }) => nodeId === id} isOfNode />
    </>
  )
}

export const nodePages: KindPages<"nodes"> = {
  useColumns: useNodeColumns,
  Top,
  Main: ({ of }) => (
    <>
      <OutputCard query={selectorOf({ node: of.name })} />
      <Card title="About">
        <Facts
          of={{
            Role: of.role,
            Address: <code>{of.address}</code>,
            Version: of.version,
            Availability: of.availability,
            Joined: dateOf(of.createdAt),
            ...Object.fromEntries(Object.entries(of.unavailable ?? {}).map(([feature, why]) => [`No ${feature}`, why])),
          }}
        />
      </Card>
    </>
  ),
}
