import type { IconNode } from "lucide"
import { h, type VNode } from "preact"

export const Icon = ({ of }: { readonly of: IconNode }): VNode => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    {of.map(([tag, attributes]) => h(tag, attributes as object))}
  </svg>
)

export const Logo = (): VNode => <img class="logo" src={new URL("icon.svg", import.meta.url).href} alt="" />

interface IconButtonProps {
  readonly of: IconNode
  readonly label: string
  readonly onClick: () => void
  readonly class?: string
}

export const IconButton = ({ of, label, onClick, class: extra = "" }: IconButtonProps): VNode => (
  <button type="button" class={`button quiet square ${extra}`} aria-label={label} title={label} onClick={onClick}>
    <Icon of={of} />
  </button>
)
