const matcherOf = (label: string, value: string): string => `${label}=${JSON.stringify(value)}`

export const selectorOf = (labels: Readonly<Record<string, string>>): string =>
  `{${Object.entries(labels)
    .map(([label, value]) => matcherOf(label, value))
    .join(", ")}}`

export const selects = (query: string, label: string, value: string): boolean => query.includes(matcherOf(label, value))

/** The query with its selector narrowed to this value, or widened again if it was. */
export function toggled(query: string, label: string, value: string): string {
  return query.replace(/\{((?:"(?:[^"\\]|\\.)*"|`[^`]*`|[^"`}])*)\}/, (_, inside: string) => {
    const matchers = inside.match(/(?:"(?:[^"\\]|\\.)*"|`[^`]*`|[^"`,])+/g)?.map((one) => one.trim()) ?? []
    const others = matchers.filter((one) => one !== "" && !one.startsWith(`${label}="`))
    const wanted = matcherOf(label, value)
    return `{${[...others, ...(matchers.includes(wanted) ? [] : [wanted])].join(", ")}}`
  })
}

/** Bare words are a search for them. */
export const queryFrom = (typed: string): string =>
  typed.includes("{") ? typed : typed.trim() === "" ? "{}" : `{} |= ${JSON.stringify(typed.trim())}`

export const isCounting = (query: string): boolean => !query.trimStart().startsWith("{")
