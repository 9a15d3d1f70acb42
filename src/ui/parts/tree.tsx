import type { VNode } from "preact"
import { useState } from "preact/hooks"
import { figure } from "../data/words.ts"

const FIRST_ENTRIES = 60

const isBranch = (value: unknown): value is object => typeof value === "object" && value !== null
const isBlank = (value: unknown): boolean =>
  value === undefined || (isBranch(value) && Object.values(value).every(isBlank))

/** Any JSON value, laid out like YAML. */
export function Tree({ of }: { readonly of: unknown }): VNode {
  const [isWhole, setWhole] = useState(false)
  if (!isBranch(of)) return <span class={typeof of}>{of === "" ? '""' : `${of}`}</span>
  const entries = Object.entries(of).filter(([, value]) => !isBlank(value))
  const shown = isWhole ? entries : entries.slice(0, FIRST_ENTRIES)
  return (
    <ul class={Array.isArray(of) ? "tree list" : "tree"}>
      {shown.map(([key, value]) => (
        <li key={key}>
          {!Array.isArray(of) && <span class="key">{key}: </span>}
          <Tree of={value} />
        </li>
      ))}
      {shown.length < entries.length && (
        <li>
          <button type="button" class="link" onClick={() => setWhole(true)}>
            Show {figure(entries.length - shown.length)} more
          </button>
        </li>
      )}
    </ul>
  )
}
