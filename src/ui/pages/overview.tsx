import { History } from "lucide"
import type { VNode } from "preact"
import { useMemo } from "preact/hooks"
import { fullName } from "../../../domain/core/title.ts"
import type { Plural, ViewOf } from "../../../domain/kinds.ts"
import { reasonOf } from "../../client/columns.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { type ClusterStatus, PATHS } from "../../contract/api.ts"
import { read } from "../data/api.ts"
import { type Answer, useAsk } from "../data/ask.ts"
import { idOf, type View } from "../data/collection.ts"
import { useRows } from "../data/live.ts"
import { useAt } from "../data/moment.ts"
import { href, hrefOf, useParams } from "../data/place.ts"
import { may } from "../data/session.ts"
import { statusOf, TONES, toneOfView } from "../data/tone.ts"
import { figure, several } from "../data/words.ts"
import { Card, Page, Stat } from "../parts/layout.tsx"
import { Badge, Link, Meter, Shares, Status, WhyButton } from "../parts/marks.tsx"
import { OutputCard } from "../parts/output.tsx"
import { Empty, Loaded, Notice } from "../parts/states.tsx"
import { HistoryCard } from "../parts/trail.tsx"

const MAX_CONCERNS = 6
const MAX_NAMESPACES = 8
const MAX_NAMED_TILES = 24

interface Concern {
  readonly plural: Plural
  readonly view: View
  readonly reason: string
}

const urgencyOf = (view: object): number => TONES.indexOf(toneOfView(view))

const concernsIn = <Row extends View>(
  plural: Plural,
  views: readonly Row[],
  explain: (view: Row) => string = (view) => reasonOf(view as object),
): Concern[] =>
  views
    .filter((view) => urgencyOf(view) <= TONES.indexOf("warn"))
    .map((view) => ({ plural, view, reason: explain(view) }))

const Concerns = ({ of }: { readonly of: readonly Concern[] }): VNode => (
  <Card title="Needs attention" aside={of.length > MAX_CONCERNS && `${MAX_CONCERNS} of ${figure(of.length)}`}>
    <ul class="rows">
      {of.slice(0, MAX_CONCERNS).map(({ plural, view, reason }) => (
        <li key={idOf(view)}>
          <div>
            <Link plural={plural} of={view}>
              {fullName(view)}
            </Link>{" "}
            <small>{KIND_FACTS[plural].name}</small>
            <p class="muted">{reason}</p>
          </div>
          <Status of={view} />
          <WhyButton plural={plural} of={view} isQuiet />
        </li>
      ))}
    </ul>
  </Card>
)

/** A tile for each service while their names fit, and a bar for a namespace that has more. */
function ServiceMap({ of: services }: { readonly of: readonly ViewOf<"services">[] }): VNode {
  const groups = useMemo(() => {
    const byNamespace = new Map<string, ViewOf<"services">[]>()
    for (const one of services) byNamespace.get(one.namespace)?.push(one) ?? byNamespace.set(one.namespace, [one])
    return [...byNamespace].sort(([, a], [, b]) => b.length - a.length)
  }, [services])
  if (groups.length === 0)
    return (
      <Empty title="No services">
        Describe one in a file, and run <code>rune cast FILE</code>.
      </Empty>
    )
  return (
    <div class="map">
      {groups.slice(0, MAX_NAMESPACES).map(([ns, members]) => (
        <section key={ns}>
          <a class="label" href={href("services", { ns })}>
            {ns}
          </a>
          {members.length > MAX_NAMED_TILES ? (
            <span class="meter">
              <Shares of={members} />
              <span>{figure(members.length)}</span>
            </span>
          ) : (
            <div>
              {members.map((one) => (
                <a key={one.id} class={`tile ${toneOfView(one)}`} href={hrefOf("services", one)} title={statusOf(one)}>
                  <span>{one.name}</span>
                  <small>{`${one.instanceCounts.ready}/${one.instanceCounts.desired}`}</small>
                </a>
              ))}
            </div>
          )}
        </section>
      ))}
      {groups.length > MAX_NAMESPACES && (
        <a href={href("services")}>And {several(groups.length - MAX_NAMESPACES, "other namespace")}</a>
      )}
    </div>
  )
}

function Raft({ from }: { readonly from: Answer<ClusterStatus> }): VNode {
  const isPast = useAt() !== undefined
  return (
    <Card title="Raft" aside={from.value && `Term ${from.value.term}`}>
      {isPast ? (
        <Empty icon={History} title="The log does not record who led" />
      ) : (
        <Loaded from={from}>
          {({ members, leader }) => {
            const furthest = Math.max(...members.map(({ applied }) => applied))
            return (
              <ul class="rows">
                {members.map(({ name, role, applied, reachable }) => (
                  <li key={name}>
                    <div>
                      <Link plural="nodes" of={{ name }} />
                    </div>
                    <small>
                      {!reachable
                        ? ""
                        : applied === furthest
                          ? `applied ${figure(applied)}`
                          : `${figure(furthest - applied)} behind`}
                    </small>
                    <Badge
                      word={!reachable ? "unreachable" : name === leader ? "leader" : role}
                      tone={!reachable ? "bad" : name === leader ? "good" : "idle"}
                    />
                  </li>
                ))}
              </ul>
            )
          }}
        </Loaded>
      )}
    </Card>
  )
}

function useWithin<Kind extends Plural>(plural: Kind): Answer<readonly ViewOf<Kind>[]> {
  const [answer, { ns }] = [useRows(plural), useParams()]
  const value = useMemo(
    () => answer.value?.filter(({ namespace }: View) => !ns || !namespace || namespace === ns),
    [answer.value, ns],
  )
  return { ...answer, value }
}

function Tally({
  label,
  plural,
  of,
  word,
}: {
  label: string
  plural: Plural
  of: readonly object[] | undefined
  word: string
}): VNode {
  const count = of?.filter((view) => statusOf(view)?.toLowerCase() === word).length ?? 0
  return (
    <Stat
      label={label}
      value={of ? figure(count) : "–"}
      note={of && `of ${figure(of.length)} ${word}`}
      href={href(plural)}
    >
      <Shares of={of ?? []} />
    </Stat>
  )
}

export function Overview(): VNode {
  const [at, { ns }] = [useAt(), useParams()]
  const mayLook = may("get", "health")
  const cluster = useAsk([], mayLook && at === undefined && (() => read<ClusterStatus>(PATHS.cluster)), {
    everyMs: 2_000,
  })
  const [services, nodes, alerts] = [useWithin("services"), useWithin("nodes").value, useWithin("alertrules").value]
  const concerns = [
    ...concernsIn("nodes", nodes ?? []),
    ...concernsIn("alertrules", alerts ?? [], ({ description, logql }) => description ?? logql),
    ...concernsIn(
      "services",
      services.value ?? [],
      (one) => reasonOf(one) || `${one.instanceCounts.ready} of ${one.instanceCounts.desired} are ready.`,
    ),
    ...concernsIn("jobs", useWithin("jobs").value ?? []),
    ...concernsIn("volumes", useWithin("volumes").value ?? []),
  ].sort((a, b) => urgencyOf(a.view) - urgencyOf(b.view))
  const sum = (field: "ready" | "desired"): number =>
    services.value?.reduce((total, one) => total + one.instanceCounts[field], 0) ?? 0
  const alarms = cluster.value?.alarms ?? []
  const count = concerns.length + alarms.length
  const verdict =
    count > 0 ? (
      <Badge tone="warn" word={`${figure(count)} ${count === 1 ? "needs" : "need"} attention`} />
    ) : (
      services.value && !services.isLoading && <Badge tone="good" word="All is well" />
    )
  return (
    <Page title="Overview" beside={verdict}>
      {alarms.map((alarm) => (
        <Notice key={alarm} tone="bad">
          {alarm}
        </Notice>
      ))}
      <div class="stats">
        <Tally label="Services" plural="services" of={services.value} word="running" />
        <Stat
          label="Instances"
          value={figure(sum("ready"))}
          note={`of ${figure(sum("desired"))} ready`}
          href={href("instances")}
        >
          <Meter value={sum("ready")} of={sum("desired")} tone="good" />
        </Stat>
        <Tally label="Nodes" plural="nodes" of={nodes} word="ready" />
        <Tally label="Alerts" plural="alertrules" of={alerts} word="firing" />
      </div>
      <div class="columns">
        <div class="stack">
          {concerns.length > 0 && <Concerns of={concerns} />}
          <Card title="Services">
            <Loaded from={services}>{(all) => <ServiceMap of={all} />}</Loaded>
          </Card>
          <OutputCard query="{}" isNarrowed />
        </div>
        <div class="stack">
          {mayLook && <Raft from={cluster} />}
          <HistoryCard title="Latest entries" scope={{ namespace: ns }} />
        </div>
      </div>
    </Page>
  )
}
