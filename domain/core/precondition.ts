import * as Result from "effect/Result"
import { type Envelope, isDeleting, type Target } from "./envelope.ts"
import { describe, notFound, type Refusal, refuse } from "./refusal.ts"

/** Passes a row, or its absence, that a write may go ahead on. */
export function writable<Row extends Envelope | undefined>(
  row: Row,
  target: Target,
  ifGeneration?: number,
): Result.Result<Row, Refusal> {
  const generation = row?.generation ?? 0
  if (ifGeneration !== undefined && ifGeneration !== generation)
    return refuse("Conflict", `The ${describe(target)} is at generation ${generation}, not ${ifGeneration}.`)
  if (row && isDeleting(row)) return refuse("Conflict", `The ${describe(target)} is being deleted.`)
  return Result.succeed(row)
}

export const existing = <Row extends Envelope>(
  row: Row | undefined,
  target: Target,
  ifGeneration?: number,
): Result.Result<Row, Refusal> => (row ? writable(row, target, ifGeneration) : notFound(target))
