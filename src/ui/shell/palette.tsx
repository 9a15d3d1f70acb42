import { Search } from "lucide"
import type { VNode } from "preact"
import { useState } from "preact/hooks"
import { fullName } from "../../../domain/core/title.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import type { View } from "../data/collection.ts"
import { useRows } from "../data/live.ts"
import { go, href, hrefOf } from "../data/place.ts"
import { queryFrom } from "../data/query-text.ts"
import { Dialog } from "../parts/dialog.tsx"
import { Icon } from "../parts/icon.tsx"
import { Status } from "../parts/marks.tsx"
import { sections } from "./sections.ts"

const SEARCHED = ["services", "releases", "jobs", "nodes", "volumes", "alertrules"] as const
const MAX_RESULTS = 10

interface Result {
  readonly title: string
  readonly kind: string
  readonly link: string
  readonly view?: View
}

function useResults(typed: string): Result[] {
  const words = typed.toLowerCase().split(/\s+/).filter(Boolean)
  const matches = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word))
  const pages = sections()
    .filter(({ title }) => matches(title))
    .map(({ title, path }) => ({ title, kind: "page", link: href(path) }))
  const resources = SEARCHED.flatMap((plural) => {
    const views: readonly View[] = useRows(plural).value ?? []
    const found = words.length === 0 ? [] : views.filter((view) => matches(fullName(view))).slice(0, MAX_RESULTS)
    return found.map((view) => ({
      title: fullName(view),
      kind: KIND_FACTS[plural].name,
      link: hrefOf(plural, view),
      view,
    }))
  })
  const search = { title: `Search the logs for “${typed}”`, kind: "logs", link: href("logs", { q: queryFrom(typed) }) }
  return [...[...pages, ...resources].slice(0, MAX_RESULTS), ...(words.length > 0 ? [search] : [])]
}

export function Palette({ close }: { readonly close: () => void }): VNode {
  const [{ typed, cursor }, setState] = useState({ typed: "", cursor: 0 })
  const results = useResults(typed)
  function onKeyDown(event: KeyboardEvent): void {
    const by = { ArrowDown: 1, ArrowUp: results.length - 1, Enter: 0 }[event.key]
    if (by === undefined) return
    event.preventDefault()
    const chosen = event.key === "Enter" && results[cursor]
    if (!chosen) setState({ typed, cursor: (cursor + by) % results.length })
    else {
      go(chosen.link)
      close()
    }
  }
  return (
    <Dialog kind="palette" title="Go to" onClose={close}>
      <label class="search">
        <Icon of={Search} />
        <input
          aria-label="Go to"
          placeholder="Go to a page, a service, a node…"
          value={typed}
          onInput={({ currentTarget }) => setState({ typed: currentTarget.value, cursor: 0 })}
          onKeyDown={onKeyDown}
        />
      </label>
      <nav aria-label="Results">
        {results.map(({ title, kind, link, view }, at) => (
          <a key={link} href={link} aria-current={at === cursor} onClick={close}>
            <span>{title}</span>
            {view && <Status of={view} />}
            <small>{kind}</small>
          </a>
        ))}
      </nav>
    </Dialog>
  )
}
