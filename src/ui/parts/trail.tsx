import { History } from "lucide"
import type { VNode } from "preact"
import type { Scope } from "../../contract/history.ts"
import { gather, history } from "../data/api.ts"
import { useAsk, WITH_THE_LOG } from "../data/ask.ts"
import { useAt, useNow } from "../data/moment.ts"
import { href } from "../data/place.ts"
import { maySomewhere } from "../data/session.ts"
import { ago, dateOf } from "../data/words.ts"
import { Card } from "./layout.tsx"
import { Travel } from "./marks.tsx"
import { Empty, Loaded } from "./states.tsx"

export interface Happening {
  readonly index: number
  readonly time: string
  readonly actor: string
  readonly text: string
  readonly isRefused?: boolean
}

export const isPerson = (actor: string): boolean => !/^(system|node):/.test(actor)

/** The log's own sentences, with what people did set apart from what the cluster did. */
export function Trail({ of }: { readonly of: readonly Happening[] }): VNode {
  const now = useNow()
  return (
    <ol class="trail">
      {of.map(({ index, time, actor, text, isRefused }) => (
        <li key={`${index} ${text}`} class={isRefused ? "bad" : isPerson(actor) ? "busy" : "idle"}>
          <p>{text}</p>
          <small>
            <Travel index={index} />
            <time title={dateOf(time)}>{ago(time, now)}</time>
          </small>
        </li>
      ))}
    </ol>
  )
}

interface HistoryProps {
  readonly title: string
  readonly scope: Scope
  readonly limit?: number
}

export function HistoryCard({ title, scope, limit = 6 }: HistoryProps): VNode | null {
  const to = useAt()
  const ask = maySomewhere("list", "audit") && (() => gather(history.entries({ ...scope, to, limit })))
  const entries = useAsk([scope, to], ask, to === undefined && WITH_THE_LOG)
  if (!ask) return null
  return (
    <Card
      title={title}
      aside={<a href={href("audit", { kind: scope.kind, name: scope.name, ns: scope.namespace })}>All entries</a>}
    >
      <Loaded from={entries}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={History} title="Nothing is on record" />
          ) : (
            <Trail
              of={all.toReversed().map((one) => ({ ...one, text: one.summary, isRefused: one.refusal !== undefined }))}
            />
          )
        }
      </Loaded>
    </Card>
  )
}
