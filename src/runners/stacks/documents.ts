import * as Record from "effect/Record"
import type { PlannedChange } from "../../../domain/stack/report-spec.ts"
import { configurationOf } from "../../../domain/stack/stack-spec.ts"
import type { Briefing } from "../../ports/stacks.ts"

type Identified = { readonly id?: unknown } | null | undefined

/** What is read of `tofu show -json PLAN`. */
export interface PlanDocument {
  readonly resource_changes?: readonly {
    readonly address: string
    readonly mode: string
    readonly change: {
      readonly actions: readonly string[]
      readonly before?: Identified
      readonly after?: Identified
      readonly importing?: { readonly id: string }
    }
  }[]
}

/** What is read of `tofu state pull`. */
export interface StateDocument {
  readonly outputs?: Readonly<Record<string, { readonly value: unknown; readonly sensitive?: boolean }>>
  readonly resources?: readonly {
    readonly module?: string
    readonly mode: string
    readonly type: string
    readonly name: string
    readonly instances: readonly { readonly index_key?: string | number }[]
  }[]
}

const withoutIndexes = (address: string): string => address.replace(/\[.*?\]/g, "")

/** Those of `adopt`, and those that the root's own `import` blocks brought in and still name. */
export function adoptionsOf({ root, adopted }: Pick<Briefing, "root" | "adopted">): Record<string, string> {
  const lines = configurationOf(root).flatMap(([, text]) => [
    ...text.matchAll(/\bto"?[ \t]*[=:][ \t]*"?([\w.-][^\n#]*)/g),
  ])
  const named = new Set(lines.map(([, target = ""]) => /^[\w.-]*/.exec(withoutIndexes(target))?.[0]))
  return { ...Record.filter(adopted, (_, address) => named.has(withoutIndexes(address))), ...root.adopt }
}

/** Two actions are a replace, and so is one that this version does not know: both wait for approval. */
function actionOf([first, second]: readonly string[]): PlannedChange["action"] {
  if (second !== undefined) return "replace"
  if (first === "no-op") return "keep"
  return first === "create" || first === "update" || first === "delete" || first === "forget" ? first : "replace"
}

/** The plan without its values. A resource that stays as it is gets a line only if it is adopted. */
export function changesIn(plan: PlanDocument, briefing: Pick<Briefing, "root" | "adopted">): PlannedChange[] {
  const adoptions = adoptionsOf(briefing)
  return (plan.resource_changes ?? []).flatMap(({ address, mode, change }): PlannedChange[] => {
    const { actions, before, after, importing } = change
    const [action, id] = [actionOf(actions), adoptions[address] ?? importing?.id]
    if (mode !== "managed") return []
    if (id === undefined) return action === "keep" ? [] : [{ address, action }]
    // The id that imports an object need not be its `id` attribute.
    const isTheOne = [importing?.id, briefing.adopted[address], before?.id].includes(id)
    return [{ address, action, adopted: { id, isIntact: isTheOne && before?.id === after?.id } }]
  })
}

export const addressesIn = ({ resources = [] }: StateDocument): string[] => [
  ...new Set(
    resources
      .filter(({ mode }) => mode === "managed")
      .flatMap(({ module, type, name, instances }) =>
        instances.map(
          ({ index_key: key }) =>
            `${module ? `${module}.` : ""}${type}.${name}${key === undefined ? "" : `[${JSON.stringify(key)}]`}`,
        ),
      ),
  ),
]

export type Outputs = Readonly<Record<"outputs" | "secrets", Record<string, string>>>

/** One that holds a secret of the stack is secret, however it is marked. What is not text is given as JSON. */
export function outputsIn({ outputs = {} }: StateDocument, secrets: readonly string[]): Outputs {
  const sorted: Outputs = { outputs: {}, secrets: {} }
  for (const [name, { value, sensitive }] of Object.entries(outputs)) {
    const text = typeof value === "string" ? value : JSON.stringify(value)
    const isSecret = sensitive || spellingsOf(secrets).some((secret) => text.includes(secret))
    sorted[isSecret ? "secrets" : "outputs"][name] = text
  }
  return sorted
}

/** A shorter one turns up by chance, and hiding it there would tell what it is. */
const MIN_SOUGHT_CHARS = 4

/** Longest first. */
export const spellingsOf = (secrets: readonly string[]): string[] =>
  secrets
    .flatMap((secret) => [secret.trim(), JSON.stringify(secret).slice(1, -1)])
    .filter(({ length }) => length >= MIN_SOUGHT_CHARS)
    .sort((a, b) => b.length - a.length)
