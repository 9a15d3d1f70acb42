import type { ComponentChildren, VNode } from "preact"
import { fullName, type Named } from "../../../domain/core/title.ts"
import { amend, hrefHere, hrefOf, pathOf } from "../data/place.ts"
import { statusOf, type Tone, tally, toneOf } from "../data/tone.ts"
import { capitalised, figure } from "../data/words.ts"

export const Badge = ({ word, tone = toneOf(word) }: { readonly word: string; readonly tone?: Tone }): VNode => (
  <span class={`badge ${tone}`}>{capitalised(word)}</span>
)

export function Status({ of }: { readonly of: object }): VNode | null {
  const word = statusOf(of)
  return word ? <Badge word={word} /> : null
}

interface MeterProps {
  readonly value: number
  readonly of: number
  /** Left out, it turns to a warning as the meter fills. */
  readonly tone?: Tone
  readonly children?: ComponentChildren
}

export function Meter({ value, of, tone, children }: MeterProps): VNode {
  const share = of > 0 ? Math.min(1, value / of) : 0
  return (
    <span class="meter">
      <span class={`track ${tone ?? (share > 0.9 ? "bad" : share > 0.75 ? "warn" : "busy")}`}>
        {share > 0 && <i style={{ width: `${100 * share}%` }} />}
      </span>
      {children && <span>{children}</span>}
    </span>
  )
}

/** One bar, split by status. */
export const Shares = ({ of }: { readonly of: readonly object[] }): VNode => (
  <span class="shares">
    {tally(of)
      .toReversed()
      .map(([status, count]) => (
        <i key={status} class={toneOf(status)} style={{ flexGrow: `${count}` }} title={`${figure(count)} ${status}`} />
      ))}
  </span>
)

interface ResourceProps {
  readonly plural: string
  readonly of: Named
}

export const Link = ({ plural, of, children }: ResourceProps & { readonly children?: ComponentChildren }): VNode => (
  <a href={hrefOf(plural, of)}>{children ?? of.name}</a>
)

export const WhyButton = ({ plural, of, isQuiet }: ResourceProps & { readonly isQuiet?: boolean }): VNode => (
  <button
    type="button"
    class={isQuiet ? "why" : "button accent why"}
    aria-label={`Why ${fullName(of)}?`}
    onClick={() => amend({ why: pathOf(plural, of) })}
  >
    Why?
  </button>
)

/** An entry's index, which takes the whole dashboard to that moment. */
export const Travel = ({ index }: { readonly index: number }): VNode => (
  <a class="index" href={hrefHere({ at: `${index}`, why: undefined, entry: undefined })} title="Go to this moment">
    #{index}
  </a>
)

export const Urls = ({ of }: { readonly of: readonly string[] }): VNode => (
  <span class="row">
    {of.map((url) => (
      <a key={url} href={/^https?:\/\/[^*]+$/.test(url) ? url : undefined} target="_blank" rel="noreferrer">
        {url}
      </a>
    ))}
  </span>
)
