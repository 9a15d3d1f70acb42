import { Search, SearchX } from "lucide"
import type { VNode } from "preact"
import { useState } from "preact/hooks"
import { titleOf } from "../../../domain/core/title.ts"
import type { EntryOutcome } from "../../../domain/history/model.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import type { LogEntry } from "../../contract/history.ts"
import { gather, history } from "../data/api.ts"
import { useAsk, WITH_THE_LOG } from "../data/ask.ts"
import { useAt } from "../data/moment.ts"
import { amend, PLURALS, pluralOf, useParams } from "../data/place.ts"
import { dateOf, titleOfKind } from "../data/words.ts"
import { Changes } from "../parts/changes.tsx"
import { Dialog } from "../parts/dialog.tsx"
import { Icon } from "../parts/icon.tsx"
import { Card, Choice, Facts, Page } from "../parts/layout.tsx"
import { Badge, Link, Travel } from "../parts/marks.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { type Column, Table } from "../parts/table.tsx"
import { isPerson } from "../parts/trail.tsx"
import { Tree } from "../parts/tree.tsx"

const PAGE_ENTRIES = 200
const MAX_LINKS = 12

const open = (index: number): void => amend({ entry: `${index}` })

const COLUMNS: readonly Column<LogEntry>[] = [
  { heading: "Entry", width: 84, cell: ({ index }) => <Travel index={index} /> },
  { heading: "Time", width: 140, isMinor: true, cell: ({ time }) => dateOf(time) },
  {
    heading: "What happened",
    width: 240,
    grows: true,
    cell: ({ index, actor, summary }) => (
      <button type="button" class={isPerson(actor) ? "primary" : "primary plain"} onClick={() => open(index)}>
        {summary}
      </button>
    ),
  },
  {
    heading: "",
    width: 110,
    isMinor: true,
    cell: ({ refusal }) => refusal && <Badge word="Refused" tone="bad" />,
  },
]

function EntryDrawer({ index }: { readonly index: number }): VNode {
  const entry = useAsk([index], () => history.entry(index))
  const diff = useAsk([index], () => gather(history.diff({ from: index - 1, to: index })))
  return (
    <Dialog kind="drawer" title={`Entry ${index}`} onClose={() => amend({ entry: undefined })}>
      <Loaded from={entry}>
        {({ summary, time, actor, command, cause, resources, events }) => (
          <div class="stack">
            <p class="standing">{summary}</p>
            <Facts
              of={{
                Moment: (
                  <>
                    <Travel index={index} /> {dateOf(time)}
                  </>
                ),
                Actor: actor,
                Command: <code>{command.type}</code>,
                Cause: cause && (
                  <button type="button" class="link" onClick={() => open(cause)}>
                    Entry {cause}
                  </button>
                ),
                Concerns: resources.length > 0 && (
                  <span class="row">
                    {resources.slice(0, MAX_LINKS).map((one) => (
                      <Link key={titleOf(one)} plural={pluralOf(one.kind) ?? one.kind} of={one}>
                        {titleOf(one)}
                      </Link>
                    ))}
                  </span>
                ),
              }}
            />
            <Loaded from={diff}>{(changes) => <Changes of={changes} none="No resource changed" />}</Loaded>
            <details class="card">
              <summary>Events</summary>
              <Tree of={events} />
            </details>
          </div>
        )}
      </Loaded>
    </Dialog>
  )
}

export function Audit(): VNode {
  const [{ ns, kind = "", name, actor, outcome = "", entry }, to] = [useParams(), useAt()]
  const [limit, setLimit] = useState(PAGE_ENTRIES)
  const plural = pluralOf(kind)
  const namespace = !plural || KIND_FACTS[plural].namespaced ? ns : undefined
  const query = { namespace, kind, name, actor, outcome: outcome as EntryOutcome, to, limit }
  const entries = useAsk(
    [query],
    async () => (await gather(history.entries(query))).reverse(),
    to === undefined && { ...WITH_THE_LOG, everyMs: 10 * limit },
  )
  const kinds = PLURALS.toSorted().map((one) => [KIND_FACTS[one].name, titleOfKind(one)] as const)
  return (
    <Page title="Audit trail" lead="Every change, every refusal and every sensitive read, from the log itself." fills>
      <div class="row toolbar">
        <label class="search">
          <Icon of={Search} />
          <input
            key={actor}
            aria-label="Actor"
            placeholder="Actor, such as user:admin"
            defaultValue={actor}
            onChange={({ currentTarget }) => amend({ actor: currentTarget.value.trim() })}
          />
          <kbd>/</kbd>
        </label>
        <Choice
          label="Kind"
          value={kind}
          options={[["", "Every kind"], ...kinds]}
          onChoose={(kind) => amend({ kind, name: undefined })}
        />
        <Choice
          label="Outcome"
          value={outcome}
          options={[
            ["", "Every outcome"],
            ["success", "Done"],
            ["denied", "Denied"],
            ["error", "Otherwise refused"],
          ]}
          onChoose={(outcome) => amend({ outcome })}
        />
        {name && (
          <button
            type="button"
            class="chip busy"
            aria-pressed="true"
            title="Show the others too"
            onClick={() => amend({ name: undefined })}
          >
            {name}
          </button>
        )}
      </div>
      <Card class="fills">
        <Loaded from={entries}>
          {(rows) =>
            rows.length === 0 ? (
              <Empty icon={SearchX} title="No entry matches" />
            ) : (
              <>
                <Table label="Entries" columns={COLUMNS} rows={rows} keyOf={({ index }) => index} fills />
                {rows.length === limit && (
                  <button type="button" class="link more" onClick={() => setLimit(2 * limit)}>
                    Show earlier entries
                  </button>
                )}
              </>
            )
          }
        </Loaded>
      </Card>
      {entry && <EntryDrawer index={Number(entry)} />}
    </Page>
  )
}
