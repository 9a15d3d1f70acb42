/** One call on one register. Every write has a value of its own. */
export interface Operation {
  readonly register: string
  readonly kind: "read" | "write"
  /** Places in one order of all calls and answers. */
  readonly start: number
  readonly end: number
  readonly fate: "ok" | "conflict" | "not-applied" | "unknown"
  readonly value?: string
  /** That was read, or that the write made. */
  readonly generation?: number
  /** The condition of a write: a generation that its client had seen before. */
  readonly ifGeneration?: number
}

/** The values that each register took according to the log, from generation 1 on. */
export type Versions = Readonly<Record<string, readonly string[]>>

/** At some moment between `start` and `end`, the register was at most at `before`, and then at least at `after`. */
interface Claim {
  readonly operation: Operation
  readonly end: number
  readonly before: number
  readonly after: number
}

const show = (operation: Operation): string => JSON.stringify(operation)

function disagreement(operation: Operation, loggedAt: number | undefined, latest: number): string | undefined {
  const { kind, fate, generation, ifGeneration } = operation
  if (kind === "read") return fate === "ok" && loggedAt !== generation ? "read what the log does not have" : undefined
  if (loggedAt === undefined) {
    if (fate === "ok") return "was acknowledged and lost"
    return fate === "conflict" && ifGeneration === latest ? "was refused though its condition held" : undefined
  }
  if (fate === "conflict" || fate === "not-applied") return "was refused and applied"
  if (fate === "ok" && generation !== loggedAt) return "was acknowledged at another generation"
  return ifGeneration !== undefined && ifGeneration !== loggedAt - 1 ? "was applied against its condition" : undefined
}

function claimOf(operation: Operation, loggedAt: number | undefined): Claim | undefined {
  const { kind, fate, end, ifGeneration = 0 } = operation
  if (fate === "conflict") return { operation, end, before: Infinity, after: ifGeneration + 1 }
  if (loggedAt === undefined) return undefined
  if (kind === "read") return { operation, end, before: loggedAt, after: loggedAt }
  // A write that got no answer may take effect at any later time.
  return { operation, end: fate === "ok" ? end : Infinity, before: loggedAt - 1, after: loggedAt }
}

/** Generations only rise, so the claims can all be met unless one needs less than another that ended before it began. */
function outOfOrder(claims: readonly Claim[]): string[] {
  const byEnd = claims.toSorted((a, b) => a.end - b.end || 0)
  let ended = 0
  let highest: Claim | undefined
  return claims
    .toSorted((a, b) => a.operation.start - b.operation.start)
    .flatMap(({ operation, before }) => {
      for (; ended < byEnd.length && byEnd[ended].end < operation.start; ended++)
        if (byEnd[ended].after > (highest?.after ?? 0)) highest = byEnd[ended]
      return highest && highest.after > before ? `${show(operation)} went back before ${show(highest.operation)}` : []
    })
}

function checkRegister(operations: readonly Operation[], values: readonly string[]): string[] {
  const generations = new Map<string | undefined, number>(values.map((value, at) => [value, at + 1]))
  const written = new Set(operations.filter(({ kind }) => kind === "write").map(({ value }) => value))
  return [
    ...values.filter((value, at) => generations.get(value) !== at + 1).map((value) => `${value} was applied twice`),
    ...values.filter((value) => !written.has(value)).map((value) => `${value} was never written`),
    ...operations.flatMap((operation) => {
      const found = disagreement(operation, generations.get(operation.value), values.length)
      return found ? `${show(operation)} ${found}` : []
    }),
    ...outOfOrder(operations.flatMap((operation) => claimOf(operation, generations.get(operation.value)) ?? [])),
  ]
}

/**
 * Why a history is not linearizable, if it is not. There is no search: the log names the order of the writes, and
 * that order must explain every answer and respect real time. Registers are independent, so each is checked alone.
 */
export function violations(history: readonly Operation[], versions: Versions): string[] {
  const registers = new Set([...history.map(({ register }) => register), ...Object.keys(versions)])
  return [...registers].flatMap((name) =>
    checkRegister(
      history.filter(({ register }) => register === name),
      versions[name] ?? [],
    ),
  )
}
