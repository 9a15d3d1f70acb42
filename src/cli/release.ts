import type { Ref } from "../../domain/core/envelope.ts"
import { fullName, titleOf } from "../../domain/core/title.ts"
import { briefly, complaintOfOmission, omittedValues, type Step } from "../../domain/release/model.ts"
import type { Client, ViewOf } from "../client/index.ts"
import type { Plannable } from "../client/releases.ts"
import type { Compiled, Inputs, ReleaseFacts } from "../formats/format.ts"
import { merged, namesIn, type Values } from "../formats/values.ts"
import { byPlural, type CastOptions, overridesIn, showWhereabouts } from "./cast.ts"
import { confirmed } from "./confirm.ts"
import { asFailure, EXIT, Failure, misuse } from "./failure.ts"
import { tellIngresses } from "./ingress.ts"
import { counted, note, print, printData } from "./output.ts"
import { awaitRollout, FailedRollout, lostSight, type Whereabouts } from "./rollout.ts"
import { awaitStacks } from "./stacks.ts"
import { textOfSteps } from "./steps.ts"
import { chances, DEFAULT_WAIT_MS, timedOut, unlessMissing } from "./waiting.ts"

type Release = ViewOf<"releases">

/** The cluster's own timeout comes first, so that its verdict is the one that is told. */
const LEEWAY_MS = 5_000

export interface ReleaseOptions extends CastOptions {
  readonly adopt?: boolean
  readonly atomic?: boolean
  readonly yes?: boolean
  readonly deleteData?: boolean
  readonly reuseValues?: boolean
  readonly resetValues?: boolean
}

const releaseAt = (client: Client, { namespace, name }: Ref): Promise<Release | undefined> =>
  unlessMissing(client.get("releases", name, { namespace }))

/** Refuses an omitted value before a template can miss it, or else brings the last revision's values back. */
export const recallWith =
  (connect: () => Promise<Client>, { reuseValues, resetValues }: ReleaseOptions): NonNullable<Inputs["recall"]> =>
  async (ref, given) => {
    if (resetValues) return given
    const client = await connect()
    const last = await releaseAt(client, ref)
    if (!last || last.valueNames.length === 0) return given
    if (reuseValues) return merged([(await client.releases.values(ref.name, ref)) as Values, given])
    const omitted = last.status === "uninstalled" ? [] : omittedValues(last.valueNames, namesIn(given))
    if (omitted.length > 0) throw new Failure(complaintOfOmission(omitted), EXIT.invalid)
    return given
  }

export const termsIn = ({ deleteData, timeoutMs = DEFAULT_WAIT_MS }: ReleaseOptions): object => ({
  deleteData,
  timeoutSeconds: Math.ceil(timeoutMs / 1000),
})

export async function confirm(deed: string, { yes }: ReleaseOptions): Promise<void> {
  if (yes) return
  if (!process.stdin.isTTY) throw misuse(`This would ${deed}. There is no terminal to ask on, so add --yes.`)
  if (!(await confirmed(`This will ${deed}. Go on?`))) throw new Failure("Nothing was changed.")
}

async function confirmSteps(steps: readonly Step[], options: ReleaseOptions): Promise<void> {
  const deeds = (["prune", "adopt"] as const).flatMap((action) => {
    const titles = steps.filter((step) => step.action === action).map(titleOf)
    return titles.length > 0 ? [`${action} ${briefly(titles)}`] : []
  })
  if (deeds.length > 0) await confirm(deeds.join(", and "), options)
}

/** The release once `isOver` holds of it, or nothing if it has gone. */
export async function awaitRelease(
  client: Client,
  ref: Ref,
  { from, timeoutMs = DEFAULT_WAIT_MS }: { readonly from: number; readonly timeoutMs?: number },
  isOver: (release: Release) => boolean,
): Promise<Release | undefined> {
  const patience = { from, timeoutMs: timeoutMs + LEEWAY_MS, namespace: ref.namespace, kinds: ["releases"] as const }
  for await (const _ of chances(client, patience)) {
    const release = await releaseAt(client, ref).catch(lostSight)
    if (!release || isOver(release)) return release
  }
  throw timedOut(`release ${fullName(ref)}`)
}

export const keptIn = (release: Release | undefined): string[] =>
  (release?.owns ?? []).flatMap(({ resourceType: kind, kept, ...ref }) =>
    kept ? [`${titleOf({ kind, ...ref })} is kept: ${kept}`] : [],
  )

function aftermathOf(release: Release, revision: number): string {
  const { restores, status, statusMessage = "" } = release.history.at(-1) ?? {}
  if (release.status === "uninstalled") return "It was the first, so what it created was removed."
  if (release.revision === revision || !restores) return "Nothing was pruned."
  return `The rollback to revision ${restores} ${status === "deployed" ? "is deployed" : `failed too. ${statusMessage}`}.`
}

/** Shows the services' progress until the cluster gives its verdict, and throws unless that is "deployed". */
async function follow(
  client: Client,
  ref: Ref & { readonly revision: number },
  services: readonly Ref[],
  wait: { readonly from: number; readonly timeoutMs?: number; readonly atomic?: boolean },
): Promise<[Release, running: ViewOf<"services">[]]> {
  const { revision } = ref
  const title = `Revision ${revision} of release ${fullName(ref)}`
  const own = (release?: Release): Release["history"][number] | undefined =>
    release?.history.find((one) => one.revision === revision)
  const decided = new AbortController()
  const rollout = awaitRollout(client, services, { ...wait, signal: decided.signal }).catch(async (error) => {
    // What waits in vain would otherwise wait out the timeout.
    if (error instanceof FailedRollout) {
      const message = error.message.split("\n")[0]?.slice(0, 2000) ?? ""
      await client.submit({ type: "AbortRelease", ...ref, message }).catch(() => undefined)
    }
    return error as Error
  })
  let release = await awaitRelease(client, ref, wait, (one) => own(one)?.status !== "pending").finally(() =>
    decided.abort(),
  )
  const outcome = await rollout
  const { status, statusReason, statusMessage = "", deployedAt } = own(release) ?? {}
  if (release && deployedAt) return [release, Array.isArray(outcome) ? outcome : []]
  if (!release || status !== "failed") throw new Failure(`${title} gave way to a later change.`, EXIT.conflict)
  if (wait.atomic) {
    note(`${title} failed, and is being undone.`)
    release = (await awaitRelease(client, ref, wait, ({ stage }) => stage === undefined)) ?? release
  }
  const isExplained = outcome instanceof FailedRollout
  const verdict = own(release)?.statusMessage ?? statusMessage
  const lines = [
    ...(isExplained ? [outcome.message] : []),
    `${title} failed. ${verdict}`,
    aftermathOf(release, revision),
  ]
  throw new Failure(lines.join("\n"), statusReason === "TimedOut" ? EXIT.timeout : EXIT.failed)
}

/** Plans a cast or a rollback, has it confirmed, commits it and follows it. */
export async function reviseAndWait(
  client: Client,
  order: Ref & { readonly type: "CastRelease" | "RollbackRelease" | "DeployApp" } & Readonly<Record<string, unknown>>,
  options: ReleaseOptions,
  asides?: ReadonlyMap<string, string>,
): Promise<void> {
  const { adopt, atomic, detach, dryRun = false, timeoutMs, output = "table" } = options
  const ref = { namespace: order.namespace, name: order.name }
  // A release's generation is its revision, so what is confirmed is what is committed.
  const ifGeneration = (await releaseAt(client, ref))?.revision ?? 0
  const command = { ...order, ...termsIn(options), adopt, atomic, prune: true, ifGeneration } as Plannable
  const plan = await client.releases.plan(command)
  const revision = ifGeneration + 1
  const heading = `release ${fullName(ref)}, revision ${revision}${dryRun ? " (dry run)" : ""}`
  const text = [heading, textOfSteps(plan, asides)].join("\n").trimEnd()
  if (output === "table") print(text)
  if (dryRun) return output === "table" ? undefined : printData({ dryRun, release: { ...ref, revision }, plan }, output)
  await confirmSteps(plan, options)

  const { index, impacts } = await client.submit(command)
  let services: Whereabouts[] | undefined
  try {
    if (detach) return
    const refs = impacts.filter(({ kind }) => kind === "service")
    const stacks = impacts.filter(({ kind }) => kind === "stack")
    // The release tells of a failure, and goes on waiting for a plan that is held.
    await awaitStacks(client, stacks, { from: index, timeoutMs }, output).catch((error) =>
      note(asFailure(error).message),
    )
    const [release, running] = await follow(client, { ...ref, revision }, refs, { from: index, timeoutMs, atomic })
    services = await showWhereabouts(client, running, output)
    await tellIngresses(client, impacts, running, output)
    for (const line of keptIn(release)) note(line)
    const pruned = plan.filter(({ action }) => action === "prune").length
    if (output === "table")
      print(
        `release ${fullName(ref)} is deployed at revision ${revision}${pruned > 0 ? `, without ${counted(pruned, "resource")}` : ""}`,
      )
  } finally {
    if (output !== "table") {
      const release = await releaseAt(client, ref).catch(() => undefined)
      await printData({ index, dryRun, impacts, plan, release, services }, output)
    }
  }
}

/** Casts what a format compiled as the next revision of its release. */
export async function castRelease(
  client: Client,
  { values, archives = [], ...release }: ReleaseFacts,
  resources: Compiled["resources"],
  options: ReleaseOptions,
): Promise<void> {
  if (!options.dryRun) for (const archive of archives) await client.uploadArchive(archive, release)
  const valueNames = namesIn(values)
  const order = {
    type: "CastRelease",
    ...release,
    resources: byPlural(resources),
    ...(valueNames.length > 0 && { values: JSON.stringify(values), valueNames }),
    resetValues: options.resetValues,
    force: options.force,
    tag: options.tag,
  } as const
  return reviseAndWait(client, order, options, overridesIn(resources))
}
