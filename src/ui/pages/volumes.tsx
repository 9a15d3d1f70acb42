import { Camera } from "lucide"
import type { VNode } from "preact"
import { fullName } from "../../../domain/core/title.ts"
import type { ViewOf } from "../../../domain/kinds.ts"
import { USAGE_PATHS, type VolumeUsageReport } from "../../contract/usage.ts"
import { read } from "../data/api.ts"
import { useAsk } from "../data/ask.ts"
import { useRows } from "../data/live.ts"
import { useAt } from "../data/moment.ts"
import { bytes, dateOf } from "../data/words.ts"
import { Card, Facts } from "../parts/layout.tsx"
import { Link, Meter } from "../parts/marks.tsx"
import { ResourceTable } from "../parts/resource-table.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import type { KindPages, Of } from "./kind.tsx"

/** Gives a volume's fill, or its size alone where that cannot be measured. */
function useFill(query: object): (volume: ViewOf<"volumes">) => VNode | string {
  const ask = useAt() === undefined && (() => read<VolumeUsageReport>(USAGE_PATHS.volumes, query))
  const usage = new Map(useAsk([query], ask, { everyMs: 30_000 }).value?.items.map((one) => [fullName(one), one]))
  return (volume) => {
    const { usedBytes, capacityBytes } = usage.get(fullName(volume)) ?? {}
    if (usedBytes === undefined || !capacityBytes) return volume.size
    return (
      <span class="fill">
        <Meter value={usedBytes} of={capacityBytes}>
          {bytes(usedBytes)} of {bytes(capacityBytes)}
        </Meter>
      </span>
    )
  }
}

function Main({ of }: Of<"volumes">): VNode {
  const { namespace, name, nodeName, move } = of
  const fillOf = useFill({ namespace, name })
  return (
    <>
      <Card title="About">
        <Facts
          of={{
            Size: fillOf(of),
            Class: of.storageClassName && <Link plural="storageclasses" of={{ name: of.storageClassName }} />,
            Access: of.accessMode,
            Node: nodeName && <Link plural="nodes" of={{ name: nodeName }} />,
            Path: of.path && <code>{of.path}</code>,
            "Used by": of.instances.length > 0 && (
              <span class="row">
                {of.instances.map((name) => (
                  <Link key={name} plural="instances" of={{ namespace, name }} />
                ))}
              </span>
            ),
            Move: move && `${move.from} to ${move.to}: ${move.status === "in_progress" ? move.stage : move.status}`,
            "Next snapshot": of.nextSnapshotAt && dateOf(of.nextSnapshotAt),
          }}
        />
      </Card>
      <Card title="Snapshots">
        <Loaded from={useRows("snapshots", { namespace })}>
          {(all) => {
            const own = all.filter(({ sourceVolume }) => sourceVolume === name)
            return own.length > 0 ? (
              <ResourceTable plural="snapshots" rows={own} instead={{ VOLUME: [] }} />
            ) : (
              <Empty icon={Camera} title="No snapshots">
                <code>rune snapshot create {name}</code> takes one.
              </Empty>
            )
          }}
        </Loaded>
      </Card>
    </>
  )
}

export const volumePages: KindPages<"volumes"> = {
  useColumns: () => ({ SIZE: [{ heading: "Size", width: 230, isMinor: true, cell: useFill({}) }] }),
  Main,
}
