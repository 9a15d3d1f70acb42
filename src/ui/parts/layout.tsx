import { type ComponentChildren, Fragment, type VNode } from "preact"
import { useEffect } from "preact/hooks"

interface PageProps {
  readonly title: string
  readonly above?: ComponentChildren
  readonly beside?: ComponentChildren
  readonly lead?: ComponentChildren
  readonly actions?: ComponentChildren
  /** It is as high as the window, and a table in it scrolls by itself. */
  readonly fills?: boolean
  readonly children: ComponentChildren
}

export function Page({ title, above, beside, lead, actions, fills, children }: PageProps): VNode {
  useEffect(() => {
    document.title = `${title} · Runelog`
  }, [title])
  return (
    <div class={fills ? "page fills" : "page"}>
      <header class="page-head">
        <div>
          {above && <div class="crumbs">{above}</div>}
          <div class="row">
            <h1>{title}</h1>
            {beside}
          </div>
          {lead && <p class="lead">{lead}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </div>
  )
}

interface CardProps {
  readonly title?: string
  readonly aside?: ComponentChildren
  readonly class?: string
  readonly children: ComponentChildren
}

export const Card = ({ title, aside, class: extra = "", children }: CardProps): VNode => (
  <section class={`card ${extra}`} aria-label={title}>
    {title && (
      <header>
        <h2>{title}</h2>
        {aside && <div class="row muted">{aside}</div>}
      </header>
    )}
    {children}
  </section>
)

interface StatProps {
  readonly label: string
  readonly value: ComponentChildren
  readonly note?: ComponentChildren
  readonly href?: string
  readonly children?: ComponentChildren
}

export function Stat({ label, value, note, href, children }: StatProps): VNode {
  const Tag = href ? "a" : "div"
  return (
    <Tag class="card stat" href={href}>
      <span class="label">{label}</span>
      <span>
        <strong>{value}</strong> <span class="muted">{note}</span>
      </span>
      {children}
    </Tag>
  )
}

/** Those without a value are left out. */
export const Facts = ({ of }: { readonly of: Readonly<Record<string, ComponentChildren>> }): VNode => (
  <dl class="facts">
    {Object.entries(of)
      .filter(([, value]) => value || value === 0)
      .map(([label, value]) => (
        <Fragment key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
  </dl>
)

interface ChoiceProps {
  readonly label: string
  readonly value: string
  readonly options: readonly (string | readonly [value: string, text: string])[]
  readonly onChoose: (value: string) => void
}

export const Choice = ({ label, value, options, onChoose }: ChoiceProps): VNode => (
  <select aria-label={label} value={value} onChange={({ currentTarget }) => onChoose(currentTarget.value)}>
    {options
      .map((option) => (typeof option === "string" ? [option, option] : option))
      .map(([one, text]) => (
        <option key={one} value={one}>
          {text}
        </option>
      ))}
  </select>
)
