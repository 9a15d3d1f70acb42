import { describeFault, type Fault, type Place } from "../fault.ts"
import type { Listener } from "./variables.ts"

/** Where something was written, and its dotted name there. */
export interface Origin {
  readonly place: Place
  readonly name: string
}

const ownOrigins = new WeakMap<object, Origin>()
const keyOrigins = new WeakMap<object, Map<string, Origin>>()

export function placed<Value>(value: Value, origin: Origin): Value {
  if (typeof value === "object" && value !== null) ownOrigins.set(value, origin)
  return value
}

export function placeKey(holder: object, key: string, origin: Origin): void {
  keyOrigins.set(holder, (keyOrigins.get(holder) ?? new Map()).set(key, origin))
}

/** That of a key of what was read, or else of the whole. It follows a value through every merge. */
export const originOf = <Holder extends object>(holder: Holder, key?: keyof Holder & string): Origin =>
  (key === undefined ? undefined : keyOrigins.get(holder)?.get(key)) ??
  ownOrigins.get(holder) ?? { place: { file: "the project" }, name: key ?? "it" }

const inOrder = (faults: ReadonlyMap<string, Fault>): Fault[] =>
  [...faults.values()].sort(
    (a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0),
  )

/** All that is wrong with a project, or worth a warning, once each. */
export class Findings {
  private readonly refusals = new Map<string, Fault>()
  private readonly cautions = new Map<string, Fault>()

  get faults(): Fault[] {
    return inOrder(this.refusals)
  }

  get warnings(): Fault[] {
    return inOrder(this.cautions)
  }

  add(fault: Fault): undefined {
    this.refusals.set(describeFault(fault), fault)
  }

  refuse({ place, name }: Origin, message: string): undefined {
    this.add({ ...place, message: `${name} ${message}` })
  }

  warn({ place, name }: Origin, message: string, topic?: string): undefined {
    const warning = { ...place, message: `${name} ${message}` }
    const key = topic ?? describeFault(warning)
    if (!this.cautions.has(key)) this.cautions.set(key, warning)
  }

  listenerAt(origin: Origin): Listener {
    return {
      complain: (message) => this.refuse(origin, message),
      miss: (name) => this.warn(origin, `uses the variable ${name}, which is not set and is taken as empty`, name),
    }
  }
}
