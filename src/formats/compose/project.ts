import { existsSync } from "node:fs"
import { basename, delimiter, dirname, join, resolve } from "node:path"
import { Faulty } from "../fault.ts"
import type { Inputs } from "../format.ts"
import { filesOfProject, isDirectory, overrideOf } from "./discover.ts"
import { Findings, originOf } from "./findings.ts"
import type { Dependency, Document, Service } from "./grammar.ts"
import { Loader } from "./load.ts"
import { slug } from "./names.ts"
import { type Entries, Remark } from "./readers.ts"
import { Variables } from "./variables.ts"

const PROJECT_NAME = "COMPOSE_PROJECT_NAME"

/** A service that is to be cast, with what it takes from other files. */
export interface Member {
  readonly key: string
  readonly service: Service
  readonly environment: ReadonlyMap<string, string>
  readonly labels: Entries<string>
  /** Those that are to be cast too, however they were named. */
  readonly dependencies: ReadonlyMap<string, Dependency>
}

export interface Project {
  readonly name: string
  readonly files: readonly string[]
  readonly directory: string
  readonly document: Document
  readonly members: ReadonlyMap<string, Member>
  readonly variables: Variables
  readonly findings: Findings
  /** The variables that it used, and that had a value. */
  readonly given: Entries<string>
}

export const filled = (settings: Entries<string | null> = {}): Entries<string> =>
  Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, value ?? ""]))

/** Tells of the keys in it that cannot be honoured. */
export function tellRemarks(value: unknown, findings: Findings): void {
  if (value instanceof Remark) findings[value.isFatal ? "refuse" : "warn"](originOf(value), value.message)
  else if (typeof value === "object" && value !== null)
    for (const part of Object.values(value)) tellRemarks(part, findings)
}

function assigned(assignments: readonly string[]): Map<string, string> {
  return new Map(
    assignments.map((assignment) => {
      const [name = "", value] = assignment.split(/=(.*)/s)
      if (value === undefined) throw new Faulty({ file: "--set", message: "must set one variable, as in NAME=text" })
      return [name, value]
    }),
  )
}

function dependenciesOf(
  service: Service,
  { services = {} }: Document,
  isCast: (key: string) => boolean,
  findings: Findings,
): Map<string, Dependency> {
  const found = new Map<string, Dependency>()
  const implied = (["links", "volumes_from"] as const).flatMap((key) =>
    (service[key] ?? []).map((entry) => [entry.split(":")[0] ?? "", {}, originOf(service, key)] as const),
  )
  const stated = Object.entries(service.depends_on ?? {}).map(([key, one]) => [key, one, originOf(one)] as const)
  for (const [key, dependency, origin] of [...implied, ...stated]) {
    if (isCast(key)) found.set(key, dependency)
    else if ((dependency as Dependency).required !== false)
      findings.refuse(
        origin,
        `names "${key}", which ${services[key] ? "is in a profile that is not active; add --profile" : "is not a service of this project"}`,
      )
  }
  return found
}

async function environmentOf(service: Service, loader: Loader, variables: Variables): Promise<Map<string, string>> {
  const values = new Map<string, string>()
  const own = service.environment ?? {}
  const lookup = (name: string): string | undefined => variables.peek(name) ?? own[name] ?? values.get(name)
  for (const entry of service.env_file ?? []) {
    const { path = "", required = true, format } = entry
    if (required || existsSync(path))
      for (const [name, value] of await loader.dotenv(path, lookup, originOf(entry), format === "raw"))
        values.set(name, value)
  }
  for (const [name, written] of Object.entries(own)) {
    const value = written ?? variables.get(name)
    if (value === undefined) values.delete(name)
    else values.set(name, value)
  }
  return values
}

async function labelsOf(service: Service, loader: Loader, variables: Variables): Promise<Entries<string>> {
  const labels: [string, string][] = []
  for (const file of service.label_file ?? [])
    labels.push(...(await loader.dotenv(file, variables.peek, originOf(service, "label_file"))))
  return { ...Object.fromEntries(labels), ...filled(service.labels) }
}

/** Reads a project as `docker compose` would. `kept` are variables for where nothing else gives them. */
export function projectReader(paths: readonly string[], inputs: Inputs): (kept?: Entries<string>) => Promise<Project> {
  const sources: ConstructorParameters<typeof Loader>[1] = new Map()
  const [first = "."] = paths
  const isDiscovered = paths.length === 1 && isDirectory(first)

  return async (kept = {}) => {
    const findings = new Findings()
    const loader = new Loader(findings, sources)
    const shell = new Variables([assigned(inputs.set ?? []), new Map(Object.entries(process.env))])
    const home = isDiscovered ? first : dirname(first)
    const outer = (await loader.withDotenv({ directory: home, variables: shell }, inputs.envFile)).over(
      new Map(Object.entries(kept)),
    )
    const listed = outer.peek("COMPOSE_FILE")?.split(outer.peek("COMPOSE_PATH_SEPARATOR") || delimiter)
    const inHome = (file: string): string => (file.startsWith("/") ? file : join(home, file))
    const files = isDiscovered ? (listed?.[0] ? listed.map(inHome) : filesOfProject(home)) : paths
    const [main] = files
    if (main === undefined) throw new Faulty({ file: home, message: "has no compose.yaml or docker-compose.yml" })
    const override = files.length === 1 && !isDiscovered ? overrideOf(main) : undefined
    if (override)
      findings.warn({ place: { file: override }, name: "it" }, "is not read unless you name it, or cast its directory")

    const directory = resolve(dirname(main))
    const stated =
      inputs.release ?? (outer.peek(PROJECT_NAME) || (await loader.nameIn(files, { directory, variables: outer })))
    const name =
      stated ??
      basename(directory)
        .toLowerCase()
        .replace(/[^a-z0-9_-]|^[_-]+/g, "")
    const variables = outer.under(new Map([[PROJECT_NAME, name]]))
    const document = await loader.load(files, { directory, variables })

    const profiles =
      inputs.profile ??
      variables
        .peek("COMPOSE_PROFILES")
        ?.split(",")
        .map((one) => one.trim()) ??
      []
    const isActive = ({ profiles: own = [] }: Service): boolean =>
      own.length === 0 || profiles.includes("*") || own.some((profile) => profiles.includes(profile))
    const active = new Map(Object.entries(document.services ?? {}).filter(([, service]) => isActive(service)))
    if (active.size === 0 && findings.faults.length === 0)
      findings.add({
        file: main,
        message: `has no services${document.services ? " that are active; see --profile" : ""}`,
      })
    const members = new Map<string, Member>()
    for (const [key, service] of active) {
      tellRemarks(service, findings)
      members.set(key, {
        key,
        service,
        environment: await environmentOf(service, loader, variables),
        labels: await labelsOf(service, loader, variables),
        dependencies: dependenciesOf(service, document, (other) => active.has(other), findings),
      })
    }
    return {
      name: slug(name),
      files,
      directory,
      document,
      members,
      variables,
      findings,
      get given() {
        const used = [...variables.used].filter(([one, value]) => value !== undefined && one !== PROJECT_NAME)
        return Object.fromEntries(used) as Entries<string>
      },
    }
  }
}
