import { Ghost, Search, SearchX } from "lucide"
import type { ComponentChildren, FunctionComponent, VNode } from "preact"
import { useMemo, useState } from "preact/hooks"
import { fullName, type Named, titleOf } from "../../../domain/core/title.ts"
import type { Plural, ViewOf } from "../../../domain/kinds.ts"
import { reasonOf } from "../../client/columns.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { useResource, useRows } from "../data/live.ts"
import { useAt } from "../data/moment.ts"
import { amend, href, useParams } from "../data/place.ts"
import { statusOf, tally, toneOf, toneOfView } from "../data/tone.ts"
import { capitalised, figure, titleOfKind } from "../data/words.ts"
import { Icon } from "../parts/icon.tsx"
import { Card, Page } from "../parts/layout.tsx"
import { Status, WhyButton } from "../parts/marks.tsx"
import { ResourceTable, type Tailoring } from "../parts/resource-table.tsx"
import { Empty, Loaded, Notice } from "../parts/states.tsx"
import { HistoryCard } from "../parts/trail.tsx"
import { Tree } from "../parts/tree.tsx"

export interface Of<Kind extends Plural> {
  readonly of: ViewOf<Kind>
}

/** Where a kind's pages differ from the plain ones. */
export interface KindPages<Kind extends Plural> {
  /** A hook, so that a column may show figures that it asks for. */
  readonly useColumns?: () => Tailoring<ViewOf<Kind>>["instead"]
  /** How to make the first one. */
  readonly hint?: ComponentChildren
  readonly ListActions?: FunctionComponent
  readonly isLiveOnly?: boolean
  readonly Actions?: FunctionComponent<Of<Kind>>
  /** Across the page, then in its wide column, then in its narrow one. */
  readonly Top?: FunctionComponent<Of<Kind>>
  readonly Main?: FunctionComponent<Of<Kind>>
  readonly Side?: FunctionComponent<Of<Kind>>
}

interface Props {
  readonly plural: Plural
  readonly pages: KindPages<Plural>
}

const searchable = (view: Named & { readonly labels?: object }): string =>
  [fullName(view), ...Object.entries(view.labels ?? {}).map((pair) => pair.join("="))].join(" ").toLowerCase()

function Nothing({ plural, pages: { hint } }: Props): VNode {
  const [{ ns }, at, { name, apply, namespaced }] = [useParams(), useAt(), KIND_FACTS[plural]]
  const where = `${ns && namespaced ? ` in ${ns}` : ""}${at === undefined ? "" : " at this moment"}`
  const casting = apply && (
    <>
      Describe a {name} in a file, and run <code>rune cast FILE</code>.
    </>
  )
  return (
    <Empty title={`No ${titleOfKind(plural).toLowerCase()}${where}`}>{at === undefined && (hint ?? casting)}</Empty>
  )
}

export function List({ plural, pages }: Props): VNode {
  const { ns, status } = useParams()
  const [typed, setTyped] = useState("")
  const answer = useRows(plural, { isLiveOnly: pages.isLiveOnly })
  const instead = pages.useColumns?.()
  const { value = [] } = answer
  const namespace = KIND_FACTS[plural].namespaced ? ns : undefined
  const within = useMemo(
    () => value.filter((view: Named) => !namespace || view.namespace === namespace),
    [answer.value, namespace],
  )
  const rows = useMemo(() => {
    const words = typed.toLowerCase().split(/\s+/).filter(Boolean)
    return within.filter(
      (view) => (!status || statusOf(view) === status) && words.every((word) => searchable(view).includes(word)),
    )
  }, [within, typed, status])
  const counts = useMemo(() => tally(within), [within])
  const beside = answer.value && <span class="total">{figure(within.length)}</span>
  return (
    <Page title={titleOfKind(plural)} beside={beside} actions={pages.ListActions && <pages.ListActions />} fills>
      <div class="row toolbar">
        <label class="search">
          <Icon of={Search} />
          <input
            aria-label="Filter"
            placeholder="Filter by name or label"
            value={typed}
            onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          />
          <kbd>/</kbd>
        </label>
        {[...counts, ...(status && !counts.some(([word]) => word === status) ? [[status, 0] as const] : [])].map(
          ([word, count]) => (
            <button
              key={word}
              type="button"
              class={`chip ${toneOf(word)}`}
              aria-pressed={word === status}
              onClick={() => amend({ status: word === status ? undefined : word })}
            >
              {capitalised(word)} <b>{figure(count)}</b>
            </button>
          ),
        )}
      </div>
      <Card class="fills">
        <Loaded from={answer}>
          {() =>
            rows.length > 0 ? (
              <ResourceTable plural={plural} rows={rows} instead={instead} showsNamespace={!ns} fills />
            ) : within.length > 0 ? (
              <Empty icon={SearchX} title="Nothing matches the filter" />
            ) : (
              <Nothing plural={plural} pages={pages} />
            )
          }
        </Loaded>
      </Card>
    </Page>
  )
}

function Body({
  of,
  pages: { Top, Main, Side },
  past,
}: Of<Plural> & Pick<Props, "pages"> & { readonly past: VNode }): VNode {
  const [reason, tone] = [reasonOf(of as object), toneOfView(of)]
  return (
    <>
      {reason && <Notice tone={tone === "bad" || tone === "busy" ? tone : "warn"}>{reason}</Notice>}
      {Top && <Top of={of} />}
      <div class="columns">
        <div class="stack">
          {Main && <Main of={of} />}
          <details class="card" open={!Main}>
            <summary>All fields</summary>
            <Tree of={of} />
          </details>
        </div>
        <div class="stack">
          {Side && <Side of={of} />}
          {past}
        </div>
      </div>
    </>
  )
}

export function Detail({ plural, resource, pages }: Props & { readonly resource: Named }): VNode {
  const [answer, at] = [useResource(plural, resource), useAt()]
  const { namespace, name } = resource
  const kind = KIND_FACTS[plural].name
  const { value: view } = answer
  const past = <HistoryCard title="History" scope={{ kind: plural, ...resource }} />
  return (
    <Page
      title={name}
      above={
        <>
          <a href={href(plural)}>{titleOfKind(plural)}</a>
          {namespace && <a href={href(plural, { ns: namespace })}>{namespace}</a>}
        </>
      }
      beside={view && <Status of={view} />}
      lead={view && "description" in view && view.description}
      actions={
        <>
          {view && pages.Actions && <pages.Actions of={view} />}
          <WhyButton plural={plural} of={resource} />
        </>
      }
    >
      <Loaded from={answer}>
        {(found) =>
          found ? (
            <Body of={found} pages={pages} past={past} />
          ) : (
            <>
              <Card>
                <Empty
                  icon={Ghost}
                  title={`There ${at === undefined ? "is" : "was"} no ${titleOf({ kind, ...resource })}${at === undefined ? "" : " at this moment"}`}
                >
                  If there has ever been one, the slider below goes to it.
                </Empty>
              </Card>
              {past}
            </>
          )
        }
      </Loaded>
    </Page>
  )
}
