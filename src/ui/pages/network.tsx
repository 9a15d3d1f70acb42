import { Globe } from "lucide"
import type { VNode } from "preact"
import type { Plural } from "../../../domain/kinds.ts"
import type { ClusterNetworkView, NodeNetworkView } from "../../../domain/network/view.ts"
import { PATHS } from "../../contract/api.ts"
import { read } from "../data/api.ts"
import { useAsk, WITH_THE_LOG } from "../data/ask.ts"
import { idOf, type View } from "../data/collection.ts"
import { useRows } from "../data/live.ts"
import { useAt } from "../data/moment.ts"
import { hrefOf, useParams } from "../data/place.ts"
import { figure } from "../data/words.ts"
import { Card, Page, Stat } from "../parts/layout.tsx"
import { Meter, Status, Urls, WhyButton } from "../parts/marks.tsx"
import { ResourceTable } from "../parts/resource-table.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { type Column, Table } from "../parts/table.tsx"

const NODE_COLUMNS: readonly Column<NodeNetworkView>[] = [
  {
    heading: "Node",
    width: 130,
    cell: (node) => (
      <a class="primary" href={hrefOf("nodes", node)}>
        {node.name}
      </a>
    ),
  },
  { heading: "Address", width: 150, cell: ({ address }) => <span class="mono">{address}</span> },
  { heading: "Mode", width: 90, isMinor: true, cell: ({ mode }) => mode },
  { heading: "Subnet", width: 160, isMinor: true, cell: ({ cidr }) => <span class="mono">{cidr ?? "–"}</span> },
  {
    heading: "Addresses",
    width: 180,
    isMinor: true,
    cell: ({ allocated = 0, capacity }) =>
      capacity ? <Meter value={allocated} of={capacity}>{`${allocated}/${capacity}`}</Meter> : "–",
  },
  {
    heading: "Host ports",
    width: 160,
    grows: true,
    isMinor: true,
    cell: ({ hostPorts }) => <span class="mono">{hostPorts.join(", ")}</span>,
  },
]

interface Site {
  readonly plural: Plural
  readonly view: View
  readonly ingress: { readonly urls: readonly string[]; readonly warning?: string }
}

const SITE_COLUMNS: readonly Column<Site>[] = [
  {
    heading: "Name",
    width: 150,
    cell: ({ plural, view }) => (
      <a class="primary" href={hrefOf(plural, view)}>
        {view.name}
      </a>
    ),
  },
  { heading: "Status", width: 128, isMinor: true, cell: ({ view }) => <Status of={view} /> },
  {
    heading: "Reached at",
    width: 140,
    grows: true,
    cell: ({ ingress: { urls, warning } }) => warning ?? <Urls of={urls} />,
  },
  { heading: "", width: 64, cell: ({ plural, view }) => <WhyButton plural={plural} of={view} isQuiet /> },
]

function Pools({ of }: { readonly of: ClusterNetworkView }): VNode {
  const [vips, subnets] = [Object.keys(of.allocatedVIPs).length, of.nodes.filter(({ cidr }) => cidr).length]
  return (
    <div class="stats">
      <Stat label={`Service addresses in ${of.cidr}`} value={figure(vips)} note={`of ${figure(of.capacity)}`}>
        <Meter value={vips} of={of.capacity} />
      </Stat>
      <Stat
        label={`Node subnets in ${of.instanceCidr}`}
        value={figure(subnets)}
        note={`of ${figure(of.subnetCapacity)}`}
      >
        <Meter value={subnets} of={of.subnetCapacity} />
      </Stat>
      <Stat
        label="Freed addresses"
        value={figure(of.coolingDown.length)}
        note={`cooling down, ${figure(of.freeList.length)} ready for reuse`}
      />
    </div>
  )
}

export function Network(): VNode {
  const [at, { ns }] = [useAt(), useParams()]
  const network = useAsk(
    [at],
    () => read<ClusterNetworkView>(PATHS.network, { at }),
    at === undefined && { ...WITH_THE_LOG, everyMs: 3_000 },
  )
  const isShown = ({ namespace }: View): boolean => !ns || namespace === ns
  const services = useRows("services").value?.filter(isShown) ?? []
  const routes = useRows("routes").value?.filter(isShown) ?? []
  const sites: Site[] = [
    ...services.flatMap((view) => (view.ingress ? { plural: "services" as const, view, ingress: view.ingress } : [])),
    ...routes.map((view) => ({ plural: "routes" as const, view, ingress: view.ingress })),
  ]
  const ports: Column<(typeof services)[number]> = {
    heading: "Ports",
    width: 140,
    isMinor: true,
    cell: ({ ports }) => <span class="mono">{ports?.map(({ port }) => port).join(", ")}</span>,
  }
  const names = {
    ...ports,
    heading: "DNS name",
    width: 220,
    cell: ({ name, namespace }: View) => <span class="mono">{`${name}.${namespace}.rune`}</span>,
  }
  return (
    <Page title="Network">
      <Loaded from={network}>
        {(view) =>
          view.nodes ? (
            <>
              <Pools of={view} />
              <Card title="Ingress">
                {sites.length > 0 ? (
                  <Table label="Ingress" columns={SITE_COLUMNS} rows={sites} keyOf={({ view }) => idOf(view)} />
                ) : (
                  <Empty icon={Globe} title="Nothing is exposed">
                    Give a service <code>expose</code>, or cast a gateway and a route.
                  </Empty>
                )}
              </Card>
              <Card title="Nodes">
                <Table label="Nodes" columns={NODE_COLUMNS} rows={view.nodes} keyOf={({ nodeId }) => nodeId} />
              </Card>
              {services.length > 0 && (
                <Card title="Service addresses">
                  <ResourceTable
                    plural="services"
                    rows={services}
                    instead={{ RUNS: [names], AGE: [ports], REASON: [] }}
                  />
                </Card>
              )}
            </>
          ) : (
            <Empty title="The cluster had no network yet" />
          )
        }
      </Loaded>
    </Page>
  )
}
