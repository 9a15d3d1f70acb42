import { CircleAlert, type IconNode, Inbox, Lock, TriangleAlert } from "lucide"
import type { ComponentChildren, VNode } from "preact"
import { isProblem } from "../../client/error.ts"
import type { Unheard } from "../../contract/observe.ts"
import { messageOf } from "../../contract/thrown.ts"
import type { Answer } from "../data/ask.ts"
import type { Tone } from "../data/tone.ts"
import { Icon } from "./icon.tsx"

interface EmptyProps {
  readonly icon?: IconNode
  readonly title: string
  readonly children?: ComponentChildren
}

export const Empty = ({ icon = Inbox, title, children }: EmptyProps): VNode => (
  <div class="empty">
    <Icon of={icon} />
    <strong>{title}</strong>
    {children && <p>{children}</p>}
  </div>
)

export const Notice = ({ tone, children }: { readonly tone: Tone; readonly children: ComponentChildren }): VNode => (
  <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    <Icon of={tone === "bad" ? CircleAlert : TriangleAlert} />
    <span>{children}</span>
  </div>
)

export const Failure = ({ error }: { readonly error: unknown }): VNode =>
  isProblem(error, "Forbidden") ? (
    <Empty icon={Lock} title="You may not see this">
      {error.message}
    </Empty>
  ) : (
    <Empty icon={CircleAlert} title="This could not be loaded">
      {messageOf(error)}
    </Empty>
  )

interface LoadedProps<Value> {
  readonly from: Answer<Value>
  readonly children: (value: Value) => ComponentChildren
}

/** The value, or else the error, or else a placeholder. */
export function Loaded<Value>({ from: { value, error, isLoading }, children }: LoadedProps<Value>): VNode {
  if (value === undefined) return error ? <Failure error={error} /> : <div class="skeleton" aria-busy="true" />
  return (
    <div class="loaded" aria-busy={isLoading}>
      {children(value)}
    </div>
  )
}

export const Unanswered = ({ nodes = [] }: { readonly nodes?: readonly Unheard[] }): VNode | null =>
  nodes.length === 0 ? null : (
    <Notice tone="warn">
      This is only a part. Missing: {nodes.map(({ node, reason }) => `${node} (${reason})`).join(", ")}
    </Notice>
  )
