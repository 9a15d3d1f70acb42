import { Draft } from "./draft.ts"
import { type Origin, originOf } from "./findings.ts"
import type { Service, Shared } from "./grammar.ts"
import { slug } from "./names.ts"
import type { Member, Project } from "./project.ts"
import type { Uploads } from "./upload.ts"

export interface Terms {
  readonly namespace: string
  /** Nothing is going to run, so a file that is not there is only worth a warning, and no password is hidden. */
  readonly isOnPaper: boolean
  /** For a cluster that does not see the project's files. */
  readonly uploads?: Uploads
  /** What runs in place of a `build`, by its service's key. */
  readonly images: ReadonlyMap<string, { readonly image: string; readonly imagePull?: string }>
}

/** The resources of a project, as they gather. */
export class Ledger {
  readonly drafts = new Map<string, Draft>()
  private readonly owners = new Map<Draft, unknown>()

  constructor(
    readonly project: Project,
    readonly terms: Terms,
  ) {}

  /** Each `owner` gets one resource, however many services use it. */
  open(kind: string, name: string, owner: unknown, origin: Origin): Draft {
    const earlier = this.drafts.get(`${kind} ${name}`)
    if (earlier && this.owners.get(earlier) === owner) return earlier
    const draft = new Draft(kind, name, this.terms.namespace, origin)
    if (earlier) this.project.findings.refuse(origin, `would be the ${kind} "${name}", as ${earlier.origin.name} is`)
    else this.drafts.set(`${kind} ${name}`, draft)
    this.owners.set(draft, owner)
    return draft
  }

  /** As in Compose, it starts with the project's name, unless it is external or has a name of its own. */
  nameOf(key: string, { name, external }: Shared): string {
    const own = (typeof external === "object" ? external.name : undefined) ?? name
    return slug(own || (external ? key : `${this.project.name}-${key}`))
  }

  missing(origin: Origin, message: string): undefined {
    return this.project.findings[this.terms.isOnPaper ? "warn" : "refuse"](origin, message)
  }
}

/** One service of a project, and the service or job that it is becoming. */
export class Sheet {
  readonly service: Service
  readonly draft: Draft
  private readonly prefix: string

  constructor(
    readonly ledger: Ledger,
    readonly member: Member,
    readonly isJob: boolean,
  ) {
    this.service = member.service
    this.draft = ledger.open(isJob ? "job" : "service", slug(member.key), member, originOf(member.service))
    this.prefix = isJob ? "template." : ""
  }

  at(key: keyof Service): Origin {
    return originOf(this.service, key)
  }

  /** Sets a field of the template. */
  put(path: string, value: unknown, source: keyof Service | Origin): void {
    this.draft.put(this.prefix + path, value, this.originFor(source))
  }

  add(path: string, item: unknown, source: keyof Service | Origin): void {
    this.draft.add(this.prefix + path, item, this.originFor(source))
  }

  refuse(source: keyof Service | Origin, message: string): undefined {
    return this.ledger.project.findings.refuse(this.originFor(source), message)
  }

  warn(source: keyof Service | Origin, message: string): undefined {
    return this.ledger.project.findings.warn(this.originFor(source), message)
  }

  private originFor(source: keyof Service | Origin): Origin {
    return typeof source === "string" ? this.at(source) : source
  }
}

/** As a cast file would have it. */
export function sizeOf(bytes: number | undefined): string | undefined {
  if (!bytes) return undefined
  const power = [3, 2, 1].find((one) => bytes % 1024 ** one === 0)
  return power ? `${bytes / 1024 ** power}${"KMG"[power - 1]}i` : String(bytes)
}
