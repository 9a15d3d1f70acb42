import { existsSync } from "node:fs"
import { dirname, join, relative, resolve } from "node:path"
import { MAX_NESTING } from "../../../domain/core/limits.ts"
import { Faulty, placeFinder } from "../fault.ts"
import { type Source, sourceAt } from "../sources.ts"
import { pairNamed, parseTrees } from "../tree.ts"
import { readTrees } from "../values.ts"
import { parseDotenv } from "./dotenv.ts"
import { type Findings, type Origin, originOf, placed, placeKey } from "./findings.ts"
import { type Document, document, type Service, type Services } from "./grammar.ts"
import { merged } from "./merge.ts"
import { read, type Setting, TAGS, text } from "./readers.ts"
import type { Lookup, Variables } from "./variables.ts"

const MAX_FILES = 1_000
const SECTIONS = ["services", "networks", "volumes", "secrets", "configs"] as const

type Scope = Pick<Setting, "directory" | "variables">

/** As short as the caster would write it. */
export const shown = (path: string): string => {
  const short = relative(".", path) || "."
  return short.startsWith("..") ? path : short
}

/** Reads a project's files into one document. A file is read once, however often it is asked for. */
export class Loader {
  private readonly extended = new Map<string, Promise<Services | undefined>>()
  private readonly included = new Set<string>()

  constructor(
    private readonly findings: Findings,
    private readonly sources: Map<string, ReturnType<typeof sourceAt>>,
  ) {}

  /** What a key names is that key's fault if it cannot be read. Without a key, nothing can go on. */
  async source(file: string, origin?: Origin): Promise<Source | undefined> {
    if (this.sources.size > MAX_FILES) throw new Faulty({ file, message: "is past the limit of 1,000 files" })
    const reading = this.sources.get(file) ?? sourceAt(origin ? shown(file) : file)
    this.sources.set(file, reading)
    const found = await reading
    if ("text" in found) return found
    if (!origin) throw new Faulty(found)
    return this.findings.refuse(origin, `names ${found.file}, which ${found.message}`)
  }

  async dotenv(file: string, lookup: Lookup, origin?: Origin, isRaw?: boolean): Promise<Map<string, string>> {
    const source = await this.source(file, origin)
    return source ? parseDotenv(source, lookup, this.findings, isRaw) : new Map()
  }

  /** The variables with those of the files below them, by default of the directory's `.env`. A later file wins. */
  async withDotenv({ directory, variables }: Scope, files?: readonly string[], origin?: Origin): Promise<Variables> {
    const values = new Map<string, string>()
    // A Python project's .env may be a folder.
    const usual = [join(directory, ".env")].filter((file) => existsSync(file) && !existsSync(`${file}/.`))
    for (const file of files ?? usual)
      for (const [name, value] of await this.dotenv(file, (one) => variables.peek(one) ?? values.get(one), origin))
        values.set(name, value)
    return variables.over(values)
  }

  /** The project's `name`, which its other keys may refer to. */
  async nameIn(files: readonly string[], scope: Scope): Promise<string | undefined> {
    let name: string | undefined
    for (const file of files)
      for (const spot of await this.spotsIn(file, scope)) {
        const tree = spot.tree.shape === "mapping" ? pairNamed(spot.tree, "name")?.value : undefined
        if (tree) name = text({ ...spot, tree, name: "name", place: spot.setting.placeAt(tree.offset) }) || name
      }
    return name
  }

  /** Each file overrides those before it. */
  async load(files: readonly string[], scope: Scope, origin?: Origin): Promise<Document> {
    let project: Document | undefined
    for (const file of files)
      for (const one of await this.documentsIn(file, scope, origin)) {
        const services = one.services && (await this.extendAll(one.services, scope))
        project = merged(project, await this.withIncludes(Object.assign(one, { services }), scope))
      }
    return project ?? {}
  }

  private async spotsIn(file: string, scope: Scope, origin?: Origin): Promise<Parameters<typeof document>[0][]> {
    const found = await this.source(file, origin)
    if (!found) return []
    const source = { ...found, text: found.text.replace(/\r(?!\n)/g, "\n") }
    const setting = { ...scope, findings: this.findings, placeAt: placeFinder(source) }
    return readTrees(
      source,
      (trees) => trees,
      (text, report) => parseTrees(text, report, undefined, TAGS),
    ).map((tree) => {
      const place = setting.placeAt(tree.offset)
      if (tree.shape === "mapping") return { tree, setting, name: "", place }
      throw new Faulty({ ...place, message: 'a Compose file is a mapping, with "services"' })
    })
  }

  private async documentsIn(file: string, scope: Scope, origin?: Origin): Promise<Document[]> {
    return (await this.spotsIn(file, scope, origin)).flatMap((spot) => read(document, spot) ?? [])
  }

  private async extendAll(services: Services, scope: Scope): Promise<Services> {
    const results: [string, Service][] = []
    for (const [name, service] of Object.entries(services))
      if (service.extends) results.push([name, await this.extend(service, services, scope, [])])
    return Object.assign(services, Object.fromEntries(results))
  }

  private async extend(
    service: Service,
    siblings: Services,
    scope: Scope,
    trail: readonly Service[],
  ): Promise<Service> {
    if (!service.extends) return service
    const { service: name = "", file } = service.extends
    const origin = originOf(service, "extends")
    const there = file ? { ...scope, directory: dirname(file) } : scope
    const others = file ? await this.servicesIn(file, there, origin) : siblings
    const base = others?.[name]
    if (others && !base) this.findings.refuse(origin, `names the service "${name}", which is not there`)
    if (!others || !base) return service
    if (trail.includes(base) || trail.length > MAX_NESTING)
      return this.findings.refuse(origin, "forms a cycle, or a chain of over 64 services") ?? service
    return placed(merged(await this.extend(base, others, there, [...trail, service]), service), originOf(service))
  }

  private servicesIn(file: string, scope: Scope, origin: Origin): Promise<Services | undefined> {
    const services =
      this.extended.get(file) ??
      this.documentsIn(file, scope, origin).then(([first]) => first && (first.services ?? {}))
    this.extended.set(file, services)
    return services
  }

  /** An included file is a project of its own, with its own directory and `.env`. The includer may override it. */
  private async withIncludes(own: Document, scope: Scope): Promise<Document> {
    let all: Document | undefined
    for (const entry of own.include ?? []) {
      const { path: files = [], env_file, project_directory } = entry
      const [origin, identity] = [originOf(entry), files.map((file) => resolve(file)).join("\0")]
      if (files[0] === undefined) this.findings.refuse(origin, "needs a path")
      if (files[0] === undefined || this.included.size === this.included.add(identity).size) continue
      const directory = project_directory ?? dirname(files[0])
      const variables = await this.withDotenv({ ...scope, directory }, env_file, origin)
      const part = await this.load(files, { directory, variables }, origin)
      for (const name of Object.keys(part.services ?? {}))
        if (all?.services?.[name]) this.findings.refuse(origin, `defines the service "${name}", as an earlier one does`)
      const sections = placed({}, origin)
      for (const section of SECTIONS) {
        Object.assign(sections, { [section]: part[section] })
        placeKey(sections, section, originOf(part, section))
      }
      all = merged(all, sections)
    }
    return merged(all, own) ?? own
  }
}
