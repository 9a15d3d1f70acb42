import { fullName, titleOf } from "../../domain/core/title.ts"
import { briefly, type Step } from "../../domain/release/model.ts"
import type { Applied, Client, Resources, ViewOf } from "../client/index.ts"
import type { Resource } from "../formats/cast-file.ts"
import { compile } from "../formats/compile.ts"
import { describeFault, type Fault } from "../formats/fault.ts"
import type { Compiled, Format as FileFormat, Inputs } from "../formats/format.ts"
import { SPEC_KINDS } from "../formats/specs.ts"
import { EXIT, Failure } from "./failure.ts"
import { awaitGeneration } from "./generation.ts"
import { tellIngresses } from "./ingress.ts"
import { counted, type Format, note, print, printable, printData } from "./output.ts"
import { awaitRollout, type Whereabouts, whereaboutsOf } from "./rollout.ts"
import { awaitStacks } from "./stacks.ts"
import { lineOfField } from "./steps.ts"

const MAX_PRINTED_URLS = 50

export interface CastOptions {
  readonly detach?: boolean
  readonly dryRun?: boolean
  readonly force?: boolean
  readonly tag?: string
  readonly timeoutMs?: number
  readonly output?: Format
}

/** Fails with every fault of every file. */
export async function compiled(paths: readonly string[], inputs?: Inputs, format?: FileFormat): Promise<Compiled> {
  const found = await compile(paths, inputs, format)
  for (const warning of found.warnings ?? []) note(`Warning: ${printable(describeFault(warning))}`)
  refuseFaults(found.faults)
  for (const text of found.notes ?? []) note(text)
  return found
}

export function refuseFaults(faults: readonly Fault[]): void {
  if (faults.length === 0) return
  const lines = faults.map((fault) => printable(describeFault(fault)))
  throw new Failure([...lines, `Found ${counted(faults.length, "error")}.`].join("\n"), EXIT.invalid)
}

/** Specs by plural, with a list for every castable kind. */
export const byPlural = (resources: readonly Resource[]): Resources =>
  Object.fromEntries(
    SPEC_KINDS.map(({ plural }) => [plural, resources.filter((one) => one.plural === plural).map(({ spec }) => spec)]),
  )

/** Applies the resources as one entry, prints what that did, and follows the rollout. */
export async function castAndWait(
  client: Client,
  resources: readonly Resource[],
  { detach, dryRun = false, force, tag, timeoutMs, output = "table" }: CastOptions = {},
): Promise<void> {
  const { index, impacts } = await client.cast(byPlural(resources), { dryRun, force, tag })
  const plan = dryRun ? await client.releases.plan({ type: "Cast", ...byPlural(resources) }) : undefined
  if (impacts.length === 0) note("There is nothing to cast.")
  else if (output === "table") print(accountOf(impacts, resources, plan))

  const refs = impacts.filter(({ kind }) => kind === "service")
  let services: Whereabouts[] | undefined
  try {
    if (detach || dryRun) return
    for (const { kind, spec } of resources)
      if (kind === "secret" && "engine" in spec) await awaitGeneration(client, spec, { from: index, timeoutMs })
    const stacks = impacts.filter(({ kind }) => kind === "stack")
    // A service may need the outputs of a plan that is held.
    if ((await awaitStacks(client, stacks, { from: index, timeoutMs }, output)) || refs.length === 0) return
    services = await showWhereabouts(client, await awaitRollout(client, refs, { from: index, timeoutMs }), output)
  } finally {
    const specs = resources.map(({ spec }) => spec)
    const ingresses = dryRun ? undefined : await tellIngresses(client, impacts, specs, output)
    if (output !== "table") await printData({ index, dryRun, impacts, plan, services, ingresses }, output)
  }
}

export async function showWhereabouts(
  client: Client,
  running: readonly ViewOf<"services">[],
  output: Format,
): Promise<Whereabouts[]> {
  const services = await whereaboutsOf(client, running)
  for (const service of services.filter(({ localImage }) => localImage))
    note(
      `service ${fullName(service)} runs the image ${service.localImage} that was built on its node, not a pulled one`,
    )
  if (output === "table") printUrls(services)
  return services
}

/** A remark on each resource whose file names another namespace, by title. */
export const overridesIn = (resources: readonly Resource[]): Map<string, string> =>
  new Map(
    resources.flatMap(({ kind, spec, overriddenNamespace: written }) =>
      written ? [[titleOf({ kind, ...spec }), `-n overrides the file's namespace, ${written}`]] : [],
    ),
  )

/** A dry run has a `plan`, with the fields that would change. */
function accountOf(impacts: Applied["impacts"], resources: readonly Resource[], plan?: readonly Step[]): string {
  const overrides = overridesIn(resources)
  const fields = new Map(plan?.map((step) => [titleOf(step), step.fields]))
  const lines = impacts.flatMap((impact) => {
    const [title, aside] = [titleOf(impact), overrides.get(titleOf(impact))]
    const line = `${title} ${impact.action}${aside ? ` (${aside})` : ""}${plan ? " (dry run)" : ""}`
    return [line, ...(fields.get(title) ?? []).map(lineOfField).map(printable)]
  })
  return lines.join("\n")
}

const reachOf = (url: string, { nodes }: Whereabouts): string =>
  url.includes("//0.0.0.0:") ? `, on every address of ${nodes.length === 1 ? "node" : "nodes"} ${briefly(nodes)}` : ""

function printUrls(services: readonly Whereabouts[]): void {
  const lines = services.flatMap((service) =>
    service.urls.map((url) => `service ${fullName(service)} is at ${url}${reachOf(url, service)}`),
  )
  for (const line of lines.slice(0, MAX_PRINTED_URLS)) print(line)
  if (lines.length > MAX_PRINTED_URLS) note(`\`rune get instances\` shows ${lines.length - MAX_PRINTED_URLS} more.`)
}
