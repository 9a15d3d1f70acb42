import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { decoder, explain } from "../../domain/core/decode.ts"
import { type Envelope, isDeleting, type Target } from "../../domain/core/envelope.ts"
import { describe, type Refusal, refuse } from "../../domain/core/refusal.ts"
import { same } from "../../domain/core/same.ts"
import type { Tagged } from "../../domain/decider.ts"
import type { Entry } from "../../domain/entry.ts"
import { fieldChanges, valueAt, withValueAt } from "../../domain/history/fields.ts"
import type { Difference } from "../../domain/history/model.ts"
import type { Kind } from "../../domain/kind.ts"
import { ALL_KINDS, KINDS } from "../../domain/kinds.ts"
import { rowOf, type State } from "../../domain/state.ts"
import { fold } from "../fold.ts"
import { specOf } from "./diff.ts"

/** One command of a revert, and what it does. */
export interface Undoing extends Difference {
  readonly command: Tagged
}

/** One resource before an entry, after it, and now. */
interface Course {
  readonly kind: Kind
  readonly target: Target
  readonly before: Version | undefined
  readonly after: Version | undefined
  readonly now: Version | undefined
}

interface Version {
  readonly row: Envelope
  readonly spec: object | undefined
}

type Planned = Result.Result<readonly Undoing[], Refusal>

const NOTHING: Planned = Result.succeed([])

const conflict = ({ target, now }: Course, what: string): Planned =>
  refuse("Conflict", `The ${describe(target)} ${what}${now ? `. Its last change is entry ${now.row.revision}` : ""}.`)

function undoing({ target, now }: Course, spec: unknown, command: Tagged): Planned {
  const action = !now ? "created" : spec === undefined ? "deleted" : "updated"
  const guarded = { ...command, ifGeneration: now?.row.generation ?? 0 }
  return Result.succeed([{ ...target, action, fields: fieldChanges(now?.spec, spec), command: guarded }])
}

/** A mix of an old spec and a newer one need not be valid. */
function applying(course: Course, spec: unknown): Planned {
  const { spec: schema = Schema.Never, command: type = "" } = course.kind.cast ?? {}
  const decoded = decoder(schema as Schema.ConstraintDecoder<object>)(spec)
  if (Result.isFailure(decoded))
    return conflict(
      course,
      `cannot be put back from what the history shows: ${decoded.failure.map(explain).join("; ")}`,
    )
  return undoing(course, spec, { type, spec: decoded.success } as Tagged)
}

function undoCreation(course: Course, after: Version): Planned {
  const { kind, target, now } = course
  if (now?.row.id !== after.row.id) return NOTHING
  const isUntouched = kind.revert ? now.row.generation === after.row.generation : same(now.spec, after.spec)
  if (!isUntouched) return conflict(course, "has changed since it was created")
  const { namespace, name } = target
  return undoing(course, undefined, { type: kind.deletion, name, ...(kind.namespaced && { namespace }) } as Tagged)
}

function undoDeletion(course: Course, before: Version): Planned {
  if (course.kind.revert) return conflict(course, "cannot be brought back")
  if (!course.now) return applying(course, before.spec)
  return same(course.now.spec, before.spec) ? NOTHING : conflict(course, "has been created again")
}

/** A view shows every box alike, so the specs do not tell this. */
const changesOnlyBoxes = ({ kind, before, after }: Course): boolean =>
  same(before?.spec, after?.spec) && !same(before && kind.sealed?.(before.row), after && kind.sealed?.(after.row))

/** Puts back only the fields that the entry changed, so later changes to other fields stay. */
function undoUpdate(course: Course, before: Version, after: Version): Planned {
  const { kind, now } = course
  if (now?.row.id !== after.row.id) return conflict(course, "has been deleted since")
  if (kind.revert) {
    if (!same(before.spec, after.spec))
      return conflict(course, "had more than its values changed, and only those roll back")
    if (now.row.generation !== after.row.generation) return conflict(course, "has changed since")
    const fields = [{ path: ["values"], before: `v${now.row.generation}`, after: `v${before.row.generation}` }]
    return Result.map(undoing(course, now.spec, kind.revert(before.row)), (plan) =>
      plan.map((one) => ({ ...one, fields })),
    )
  }
  if (changesOnlyBoxes(course)) return conflict(course, "had a sealed value changed. Cast the old one again")
  const pending = fieldChanges(before.spec, after.spec).filter((one) => !same(valueAt(now.spec, one.path), one.before))
  const clash = pending.find((one) => !same(valueAt(now.spec, one.path), one.after))
  if (clash) return conflict(course, `has had its ${clash.path.join(".")} changed again`)
  if (pending.length === 0) return NOTHING
  return applying(
    course,
    pending.reduce<unknown>((spec, one) => withValueAt(spec, one.path, one.before), now.spec),
  )
}

function undo(course: Course): Planned {
  const { before, after } = course
  if (before && after) return undoUpdate(course, before, after)
  return after ? undoCreation(course, after) : before ? undoDeletion(course, before) : NOTHING
}

const changesSpec = ({ kind, before, after }: Course): boolean =>
  !same(before?.spec, after?.spec) || (kind.revert !== undefined && before?.row.generation !== after?.row.generation)

/** The commands that undo an entry's change of specs in the `present`. There are none if it is undone already. */
export function planRevert(previous: State, entry: Entry, present: State): Planned {
  const { state: next, changes } = fold(previous, [entry])
  const courses = ALL_KINDS.filter(({ cast }) => cast).flatMap((kind) => {
    const changed = new Map(changes.filter((one) => one.kind === kind.table).map((one) => [one.id, one]))
    return Array.from(changed.values(), (change): Course => {
      const { namespace, name } = rowOf<object>(change) as Envelope
      const target = { kind: kind.name, namespace, name }
      const [before, after, now] = [previous, next, present].map((state) => {
        const row = kind.find(state, target)
        return row && !isDeleting(row) ? { row, spec: specOf(kind, state, target) } : undefined
      })
      return { kind, target, before, after, now }
    }).filter((course) => changesSpec(course) || changesOnlyBoxes(course))
  })
  if (courses.length === 0)
    return refuse("Invalid", `Entry ${entry.index} changed no spec, so there is nothing to undo.`)
  // A namespace that came with its first resources stays: it cannot be deleted until they have gone.
  const occupied = new Set(courses.map(({ target }) => target.namespace))
  const wanted = courses.filter(
    ({ kind, target, before }) => before || kind !== KINDS.namespaces || !occupied.has(target.name),
  )
  // Kinds are listed before those that use them, so they are deleted the other way round.
  const ordered = [...wanted.filter(({ before }) => before), ...wanted.filter(({ before }) => !before).reverse()]
  return Result.map(Result.all(ordered.map(undo)), (plans) => plans.flat())
}
