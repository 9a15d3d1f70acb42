import type { VNode } from "preact"
import { Dialog } from "../parts/dialog.tsx"
import { sections } from "./sections.ts"

const KEYS = [
  ["Ctrl K", "Go to anything"],
  ["/", "Filter or search"],
  ["j k", "Next or previous row"],
  ["Enter", "Open the row"],
  ["w", "Why?"],
  ["[ ]", "One entry back or on"],
  ["{ }", "Ten entries back or on"],
  ["n", "Back to live"],
  ["t", "Light or dark"],
  ["?", "This list"],
] as const

const List = ({ of }: { readonly of: readonly (readonly [keys: string, meaning: string])[] }): VNode => (
  <ul>
    {of.map(([keys, meaning]) => (
      <li key={keys}>
        <span>{meaning}</span>
        {keys.split(" ").map((key) => (
          <kbd key={key}>{key}</kbd>
        ))}
      </li>
    ))}
  </ul>
)

export const Help = ({ close }: { readonly close: () => void }): VNode => (
  <Dialog title="Keyboard shortcuts" onClose={close}>
    <div class="shortcuts">
      <List of={KEYS} />
      <List of={sections().flatMap(({ key, title }) => (key ? [[`g ${key}`, title] as const] : []))} />
    </div>
  </Dialog>
)
