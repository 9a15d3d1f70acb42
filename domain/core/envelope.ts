/** Names a resource. The namespace is empty for cluster-wide kinds. */
export interface Ref {
  readonly namespace: string
  readonly name: string
}

export interface Target extends Ref {
  readonly kind: string
}

export const OWNER_KINDS = ["service", "job", "function"] as const

export interface Owner {
  readonly kind: (typeof OWNER_KINDS)[number]
  readonly id: string
  readonly name: string
}

export type Finalizer = "instance-cleanup" | "service-cleanup" | "membership"

/** When an entry was decided, and its place in the log. */
export interface Moment {
  readonly index: number
  readonly time: number
}

/** What every resource has. */
export interface Envelope extends Ref {
  readonly id: string
  /** Rises with each change of what the user asked for. */
  readonly generation: number
  /** The index of the last entry that changed the row. Planners cite it as their cause. */
  readonly revision: number
  readonly createdAt: number
  readonly updatedAt: number
  readonly owner?: Owner
  /** Present once deletion was asked for. The row goes when they have all run. */
  readonly finalizers?: readonly Finalizer[]
  readonly deletedAt?: number
}

export const keyOf = (ref: Ref): string => `${ref.namespace}/${ref.name}`

export const envelope = (id: string, ref: Ref, at: Moment): Envelope => ({
  id,
  namespace: ref.namespace,
  name: ref.name,
  generation: 1,
  revision: at.index,
  createdAt: at.time,
  updatedAt: at.time,
})

/** A row after a change of its observed state. On Node 20, a literal that begins with a spread gains keys slowly. */
export const touch = <Row extends Envelope>(row: Row, at: Moment, patch: Partial<Row>): Row => ({
  deletedAt: undefined,
  ...row,
  ...patch,
  revision: at.index,
  updatedAt: at.time,
})

/** A row after a change of what the user asked for. */
export const revise = <Row extends Envelope>(row: Row, at: Moment, patch: Partial<Row>): Row =>
  Object.assign(touch(row, at, patch), { generation: row.generation + 1 })

export const isDeleting = (row: Envelope): boolean => row.deletedAt !== undefined

let lastFormatted = { time: Number.NaN, text: "" }

/** The rows of a batch share their time, and formatting it is a tenth of the cost of a view. */
export function isoTime(time: number): string {
  if (time !== lastFormatted.time) lastFormatted = { time, text: new Date(time).toISOString() }
  return lastFormatted.text
}

export const optionalTime = (time: number | undefined): string | undefined =>
  time === undefined ? undefined : isoTime(time)
