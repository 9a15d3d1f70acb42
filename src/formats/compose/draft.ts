import * as Result from "effect/Result"
import { explain, type Path } from "../../../domain/core/decode.ts"
import { MAX_OBJECT_BYTES } from "../../../domain/core/limits.ts"
import type { Resource } from "../cast-file.ts"
import { SPEC_KINDS, type SpecKind } from "../specs.ts"
import type { Findings, Origin } from "./findings.ts"

type Fields = Record<string, unknown>

const isBlank = (value: unknown): boolean =>
  typeof value === "object" && value !== null ? Object.keys(value).length === 0 : !value && value !== 0

/** An item of a list, without the fields that say nothing. */
const trimmed = (item: unknown): unknown =>
  typeof item === "object"
    ? Object.fromEntries(Object.entries(item ?? {}).filter(([, value]) => !isBlank(value)))
    : item

/** A resource in the making, which knows the key that each of its fields came from. */
export class Draft {
  readonly spec: Fields
  private readonly origins = new Map<string, Origin>()

  constructor(
    readonly kind: string,
    readonly name: string,
    namespace: string,
    readonly origin: Origin,
  ) {
    this.spec = { name, namespace }
  }

  /** At a dotted path, unless it is unset, false or empty. */
  put(path: string, value: unknown, origin = this.origin): void {
    if (isBlank(value)) return
    const steps = path.split(".")
    let holder = this.spec
    for (const step of steps.slice(0, -1)) {
      holder[step] ??= {}
      holder = holder[step] as Fields
    }
    holder[steps.at(-1) ?? ""] = value
    this.origins.set(path, origin)
  }

  add(path: string, item: unknown, origin: Origin): void {
    const list = (path.split(".").reduce<unknown>((outer, step) => (outer as Fields | undefined)?.[step], this.spec) ??
      []) as unknown[]
    this.origins.set(`${path}.${list.length}`, origin)
    if (list.push(trimmed(item)) === 1) this.put(path, list, origin)
  }

  /** What the schema finds wrong is blamed on the key that it came from. */
  finish(findings: Findings): Resource[] {
    const { plural, decode } = SPEC_KINDS.find(({ name }) => name === this.kind) as SpecKind
    const spec = JSON.stringify(this.spec)
    if (Buffer.byteLength(spec) > MAX_OBJECT_BYTES)
      return findings.refuse(this.origin, "is over the limit of 1 MiB") ?? []
    const decoded = decode(JSON.parse(spec))
    if (Result.isSuccess(decoded))
      return [{ kind: this.kind, plural, spec: decoded.success, placeOf: (path) => this.originAt(path).place }]
    for (const problem of decoded.failure)
      findings.refuse(this.originAt(problem.path), `cannot be honoured: ${explain(problem)}`)
    return []
  }

  private originAt(path: Path): Origin {
    return this.origins.get(path.join(".")) ?? (path.length > 1 ? this.originAt(path.slice(0, -1)) : this.origin)
  }
}
