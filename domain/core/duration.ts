const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 }
const TERM = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/gy

/** Milliseconds, from Go's syntax (`90s`, `1h30m`) with days added. */
export function parseDuration(text: string): number | undefined {
  const terms = [...text.matchAll(TERM)]
  if (text === "" || terms.map(([term]) => term).join("") !== text) return undefined
  const milliseconds = terms.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0)
  return milliseconds <= Number.MAX_SAFE_INTEGER ? milliseconds : undefined
}
