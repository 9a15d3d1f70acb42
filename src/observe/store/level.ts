export const LEVELS = ["unknown", "trace", "debug", "info", "warn", "error", "fatal"] as const

const RANKS = new Map<string, number>([
  ...LEVELS.map((level, rank) => [level, rank] as const),
  ...Object.entries({ notice: 3, warning: 4, err: 5, crit: 6, critical: 6, emerg: 6, panic: 6 }),
])

const WORDS = [...RANKS.keys()].slice(1).join("|")
const OPENING_CHARS = 200

const AS_FIELD = new RegExp(`\\b(?:level|lvl|severity)"?[=:] ?"?(${WORDS})\\b`, "i")
const AS_WORD = new RegExp(`\\b(${WORDS.toUpperCase()})\\b|\\[(${WORDS})\\]|^([Ee]rror|[Ww]arning|[Ff]atal|panic):`)

/** A place in `LEVELS`, by how a line begins: `level=warn`, `"level":"warn"`, `WARN`, `[warn]` or `Warning:`. */
export function levelOf(text: string): number {
  const opening = text.slice(0, OPENING_CHARS)
  const found = AS_FIELD.exec(opening) ?? AS_WORD.exec(opening)
  return found ? (RANKS.get((found[1] ?? found[2] ?? found[3] ?? "").toLowerCase()) ?? 0) : 0
}
