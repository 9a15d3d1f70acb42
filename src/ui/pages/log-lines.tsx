import { SearchX } from "lucide"
import type { VNode } from "preact"
import { useState } from "preact/hooks"
import type { FoundLine, LogScope } from "../../contract/observe.ts"
import { gather, history, observe } from "../data/api.ts"
import { type Refresh, useAsk } from "../data/ask.ts"
import { href } from "../data/place.ts"
import { toneOf } from "../data/tone.ts"
import { dateOf, instantOf, several } from "../data/words.ts"
import { Dialog } from "../parts/dialog.tsx"
import { Facts } from "../parts/layout.tsx"
import { Link } from "../parts/marks.tsx"
import { Empty, Loaded, Unanswered } from "../parts/states.tsx"
import { type Column, Table } from "../parts/table.tsx"
import { Tree } from "../parts/tree.tsx"

const PAGE_LINES = 500
const MAX_ROW_CHARACTERS = 400

const COLOUR_CODES = /\p{Cc}\[[\d;]*m/gu

const plain = (text: string): string => text.replace(COLOUR_CODES, "")

/** Marks the text that the query's first `|=` asks for. */
function Marked({ text, query }: { readonly text: string; readonly query: string }): VNode {
  const wanted = /\|=\s*"([^"\\]+)"/.exec(query)?.[1]
  const at = wanted ? text.indexOf(wanted) : -1
  if (!wanted || at < 0) return <span>{text}</span>
  return (
    <span>
      {text.slice(0, at)}
      <mark>{wanted}</mark>
      {text.slice(at + wanted.length)}
    </span>
  )
}

function LineDrawer({
  line: { time, text, labels, fields },
  close,
}: {
  readonly line: FoundLine
  readonly close: () => void
}): VNode {
  const { namespace, instance, node } = labels
  const entry = useAsk([time], () => gather(history.entries({ to: time, limit: 1 }))).value?.[0]
  return (
    <Dialog kind="drawer" title={dateOf(time)} onClose={close}>
      <div class="stack">
        <pre class="line">{plain(text)}</pre>
        <Facts
          of={{
            ...labels,
            instance: <Link plural="instances" of={{ namespace, name: instance }} />,
            node: <Link plural="nodes" of={{ name: node }} />,
            cluster: entry && <a href={href("", { at: `${entry.index}` })}>As it was at this line</a>,
          }}
        />
        {fields && <Tree of={fields} />}
      </div>
    </Dialog>
  )
}

export function LogLines({ scope, refresh }: { readonly scope: LogScope; readonly refresh: Refresh | false }): VNode {
  const [opened, setOpened] = useState<FoundLine>()
  const [earlier, setEarlier] = useState<{ readonly of: string; readonly cursors: readonly string[] }>()
  const of = JSON.stringify(scope)
  const cursors = earlier?.of === of ? earlier.cursors : []
  const search = { ...scope, limit: PAGE_LINES, cursor: cursors.at(-1) }
  const page = useAsk([search], (signal) => observe.search({ ...search, signal }), cursors.length === 0 && refresh)
  const columns: Column<FoundLine>[] = [
    {
      heading: "Time",
      width: 122,
      cell: ({ time, labels }) => (
        <span class={`stamp ${toneOf(labels.level.replace("unknown", ""))}`}>{instantOf(time)}</span>
      ),
    },
    { heading: "Service", width: 130, isMinor: true, cell: ({ labels }) => labels.service },
    {
      heading: "Line",
      width: 220,
      grows: true,
      cell: (line) => (
        <button type="button" class="primary" onClick={() => setOpened(line)}>
          <Marked text={plain(line.text.slice(0, MAX_ROW_CHARACTERS))} query={scope.query} />
        </button>
      ),
    },
  ]
  return (
    <Loaded from={page}>
      {({ items, next, unanswered }) => (
        <>
          <Unanswered nodes={unanswered} />
          {items.length === 0 ? (
            <Empty icon={SearchX} title="No line matches">
              Widen the span of time, or take something out of the query.
            </Empty>
          ) : (
            <Table
              key={search.cursor}
              label="Lines"
              columns={columns}
              rows={items}
              keyOf={({ id }) => id}
              rowHeight={26}
              fills
            />
          )}
          <div class="row more">
            {cursors.length > 0 && (
              <button type="button" class="link" onClick={() => setEarlier({ of, cursors: cursors.slice(0, -1) })}>
                Later lines
              </button>
            )}
            <span class="muted">{several(items.length, "line")}, newest first</span>
            {next && (
              <button type="button" class="link" onClick={() => setEarlier({ of, cursors: [...cursors, next] })}>
                Earlier lines
              </button>
            )}
          </div>
          {opened && <LineDrawer line={opened} close={() => setOpened(undefined)} />}
        </>
      )}
    </Loaded>
  )
}
