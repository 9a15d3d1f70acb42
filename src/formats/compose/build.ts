import { spawn } from "node:child_process"
import { once } from "node:events"
import { isAbsolute, resolve } from "node:path"
import { text } from "node:stream/consumers"
import { Faulty } from "../fault.ts"
import { isDirectory } from "./discover.ts"
import { type Origin, originOf } from "./findings.ts"
import type { Build } from "./grammar.ts"
import { shown } from "./load.ts"
import { slug } from "./names.ts"
import { filled, type Member, type Project } from "./project.ts"
import type { Terms } from "./sheet.ts"

type Builder = Member & { readonly service: { readonly build: Build } }

/** The client would take these for its own settings, so their values cannot go through its environment. */
const CLIENT_VARIABLE = /^(PATH|HOME|(DOCKER|BUILDX|BUILDKIT|LD|SSH|SSL|XDG)_.*|.*_PROXY)$/i

/** Each after those that it depends on, since its Dockerfile may start from their images. */
export function buildersOf({ members }: Project): Builder[] {
  const [seen, ordered] = [new Set<Member>(), [] as Member[]]
  const visit = (member: Member | undefined): void => {
    if (!member || seen.size === seen.add(member).size) return
    for (const key of member.dependencies.keys()) visit(members.get(key))
    ordered.push(member)
  }
  for (const member of members.values()) if (member.service.build) visit(member)
  return ordered.filter(
    (member): member is Builder =>
      member.service.build !== undefined && !(member.service.image && member.service.pull_policy === "always"),
  )
}

const repositoryOf = (project: Project, { key }: Member, registry?: string): string =>
  `${registry ? `${registry.replace(/\/$/, "")}/` : ""}${slug(`${project.name}-${key}`)}`

const contextOf = ({ directory }: Project, { service }: Builder): string => service.build.context ?? directory

/** Why a build cannot be done here. */
export function obstacleTo(project: Project, builder: Builder): string | undefined {
  const context = contextOf(project, builder)
  return isAbsolute(context) && !isDirectory(context) ? `names ${shown(context)}, which is not a directory` : undefined
}

/** Gives what it prints, or passes that on as progress. */
async function docker(
  origin: Origin,
  args: readonly string[],
  { env = {}, input = "", isQuiet = false } = {},
): Promise<string> {
  const child = spawn("docker", args, {
    // An attestation has a time in it, which would make a new image of each build.
    env: { ...process.env, BUILDX_NO_DEFAULT_ATTESTATIONS: "1", ...env },
    stdio: ["pipe", isQuiet ? "pipe" : process.stderr, "inherit"],
  })
  child.stdin?.on("error", () => {}).end(input)
  const output = child.stdout ? text(child.stdout).catch(() => "") : ""
  const [code] = await once(child, "close").catch(() => ["absent"])
  if (code === 0) return (await output).trim()
  const why = code === "absent" ? "it needs the docker command" : `docker ${args[0]} exited with ${code}`
  throw new Faulty({ ...origin.place, message: `${origin.name} failed: ${why}` })
}

/** The values of arguments and secrets go through the environment, where other users cannot see them. */
function invocationOf(project: Project, builder: Builder): { args: string[]; env: Record<string, string> } {
  const { build, platform } = builder.service
  const context = contextOf(project, builder)
  const env: Record<string, string> = {}
  const buildArgs = Object.entries(build.args ?? {}).flatMap(([name, written]) => {
    const value = written ?? project.variables.peek(name)
    if (value === undefined) return []
    if (CLIENT_VARIABLE.test(name) && process.env[name] !== value) return `${name}=${value}`
    env[name] = value
    return name
  })
  const secrets = Object.values(build.secrets ?? {}).map(({ source, target }) => {
    const { file, environment = "" } = project.document.secrets?.[source] ?? {}
    if (!file && environment) env[environment] = project.variables.peek(environment) ?? ""
    return `id=${target.slice(1)},${file ? `src=${file}` : `env=${environment}`}`
  })
  const pairs = (entries: Parameters<typeof filled>[0], convert = (value: string): string => value): string[] =>
    Object.entries(filled(entries)).map(([name, value]) => (value ? `${name}=${convert(value)}` : name))
  const otherContext = (written: string): string => {
    const other = project.members.get(/^service:(.*)/.exec(written)?.[1] ?? "")
    if (other) return `docker-image://${repositoryOf(project, other)}`
    return written.includes(":") ? written : resolve(project.directory, written)
  }
  const file = build.dockerfile && isAbsolute(context) ? resolve(context, build.dockerfile) : build.dockerfile
  const flags: Record<string, string | number | boolean | undefined | readonly (string | undefined)[]> = {
    tag: [repositoryOf(project, builder), builder.service.image, ...(build.tags ?? [])],
    file: build.dockerfile_inline ? "-" : file,
    target: build.target,
    platform: platform ?? (build.platforms?.length === 1 ? build.platforms : undefined),
    network: build.network,
    "build-arg": buildArgs,
    secret: secrets,
    ssh: pairs(build.ssh),
    label: pairs(build.labels),
    "build-context": pairs(build.additional_contexts, otherContext),
    "add-host": build.extra_hosts,
    "shm-size": build.shm_size,
    "cache-from": build.cache_from,
    "cache-to": build.cache_to,
    "no-cache": build.no_cache,
    "no-cache-filter": build.no_cache_filter,
    pull: build.pull,
    allow: build.entitlements,
  }
  const words = Object.entries(flags).flatMap(([flag, values]) =>
    [values].flat().flatMap((value) => (value ? `--${flag}=${value}` : [])),
  )
  return { args: ["build", ...words, "--", context], env }
}

type Images = Map<string, NonNullable<ReturnType<Terms["images"]["get"]>>>

/** The names that the images would have. */
export const imagesOnPaper = (project: Project, registry?: string): Images =>
  new Map(
    buildersOf(project).map((builder) => [
      builder.key,
      { image: (!registry && builder.service.image) || repositoryOf(project, builder, registry) },
    ]),
  )

/** Each image is tagged with its own id, so a changed one replaces its instances, and a rollback finds the old one. */
export async function buildImages(project: Project, registry: string | undefined, mayPush: boolean): Promise<Images> {
  const images: Images = new Map()
  const byName: Images = new Map()
  for (const builder of buildersOf(project)) {
    const origin = originOf(builder.service, "build")
    const { args, env } = invocationOf(project, builder)
    await docker(origin, args, { env, input: builder.service.build.dockerfile_inline })
    const latest = repositoryOf(project, builder)
    const id = await docker(origin, ["image", "inspect", "--format={{.Id}}", latest], { isQuiet: true })
    const image = `${repositoryOf(project, builder, registry)}:${id.replace("sha256:", "").slice(0, 12)}`
    await docker(origin, ["tag", "--", latest, image])
    if (registry && mayPush) await docker(origin, ["push", "--", image])
    const built = { image, imagePull: registry ? "missing" : "never" }
    images.set(builder.key, built)
    byName.set(builder.service.image ?? latest, built)
  }
  // A service may run the image that another builds.
  for (const { key, service } of project.members.values()) {
    const built = byName.get(service.image ?? "") ?? byName.get(service.image?.replace(/:latest$/, "") ?? "")
    if (built && !images.has(key)) images.set(key, built)
  }
  return images
}
