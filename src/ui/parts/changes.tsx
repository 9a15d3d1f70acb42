import { Equal } from "lucide"
import type { VNode } from "preact"
import { titleOf } from "../../../domain/core/title.ts"
import { quoted } from "../../../domain/history/fields.ts"
import type { Difference } from "../../../domain/history/model.ts"
import type { Step } from "../../../domain/release/model.ts"
import { several } from "../data/words.ts"
import { Badge } from "./marks.tsx"
import { Empty } from "./states.tsx"

const MAX_SHOWN = 100

const toneOf = (action: string): "good" | "bad" | "busy" =>
  action.startsWith("create") ? "good" : action === "prune" || action === "deleted" ? "bad" : "busy"

/** A plan or a diff, field by field. */
export function Changes({ of, none }: { readonly of: readonly (Step | Difference)[]; readonly none: string }): VNode {
  const changed = of.filter(({ action }) => action !== "unchanged")
  if (changed.length === 0) return <Empty icon={Equal} title={none} />
  return (
    <div class="changes">
      {changed.slice(0, MAX_SHOWN).map((step) => (
        <section key={titleOf(step)}>
          <header>
            <Badge word={step.action} tone={toneOf(step.action)} /> {titleOf(step)}
            {"reason" in step && <span class="muted">{step.reason}</span>}
          </header>
          {step.fields.map(({ path, before, after }) => (
            <div key={path.join(".")}>
              {before !== undefined && <del>{`${path.join(".")}: ${quoted(before)}`}</del>}
              {after !== undefined && <ins>{`${path.join(".")}: ${quoted(after)}`}</ins>}
            </div>
          ))}
        </section>
      ))}
      {changed.length > MAX_SHOWN && <p class="muted">And {several(changed.length - MAX_SHOWN, "other")}.</p>}
    </div>
  )
}
