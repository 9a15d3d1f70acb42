import { fullName, titleOf } from "../../domain/core/title.ts"
import type { Applied, Client, Resources } from "../client/index.ts"
import { type ReadOptions, type Resource, readCastFiles } from "../formats/cast-file.ts"
import { describeFault, type Fault } from "../formats/fault.ts"
import { SPEC_KINDS } from "../formats/specs.ts"
import { EXIT, Failure } from "./failure.ts"
import { counted, type Format, note, print, printable, printData } from "./output.ts"
import { awaitRollout, type Whereabouts, whereaboutsOf } from "./rollout.ts"

const MAX_PRINTED_URLS = 50

export interface CastOptions {
  readonly detach?: boolean
  readonly dryRun?: boolean
  readonly timeoutMs?: number
  readonly output?: Format
}

/** Fails with every fault of every file. */
export async function readResources(paths: readonly string[], options?: ReadOptions): Promise<readonly Resource[]> {
  const { resources, faults } = await readCastFiles(paths, options)
  refuseFaults(faults)
  return resources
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
  { detach, dryRun = false, timeoutMs, output = "table" }: CastOptions = {},
): Promise<void> {
  const { index, impacts } = await client.cast(byPlural(resources), { dryRun })
  if (impacts.length === 0) note("There is nothing to cast.")
  else if (output === "table") print(planOf(impacts, resources, dryRun))

  const refs = impacts.filter(({ kind }) => kind === "service")
  let services: Whereabouts[] | undefined
  try {
    if (detach || dryRun || refs.length === 0) return
    services = await whereaboutsOf(client, await awaitRollout(client, refs, { from: index, timeoutMs }))
    for (const service of services.filter(({ localImage }) => localImage))
      note(
        `service ${fullName(service)} runs the image ${service.localImage} that was built on its node, not a pulled one`,
      )
    if (output === "table") printUrls(services)
  } finally {
    if (output !== "table") await printData({ index, dryRun, impacts, services }, output)
  }
}

function planOf(impacts: Applied["impacts"], resources: readonly Resource[], dryRun: boolean): string {
  const overridden = new Map(
    resources.map((one) => [titleOf({ kind: one.kind, ...one.spec }), one.overriddenNamespace]),
  )
  const lines = impacts.map((impact) => {
    const written = overridden.get(titleOf(impact))
    const aside = written ? ` (-n overrides the file's namespace, ${written})` : ""
    return `${titleOf(impact)} ${impact.action}${aside}${dryRun ? " (dry run)" : ""}`
  })
  return lines.join("\n")
}

function printUrls(services: readonly Whereabouts[]): void {
  const lines = services.flatMap((service) => service.urls.map((url) => `service ${fullName(service)} is at ${url}`))
  for (const line of lines.slice(0, MAX_PRINTED_URLS)) print(line)
  if (lines.length > MAX_PRINTED_URLS) note(`\`rune get instances\` shows ${lines.length - MAX_PRINTED_URLS} more.`)
}
