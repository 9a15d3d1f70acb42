import { fullName } from "../../domain/core/title.ts"
import type { Plannable } from "../client/releases.ts"
import { Failure } from "./failure.ts"
import { note, print } from "./output.ts"
import { awaitRelease, confirm, keptIn, type ReleaseOptions, termsIn } from "./release.ts"
import { clientFor, type SessionOptions } from "./session.ts"
import { textOfSteps } from "./steps.ts"

interface Options extends SessionOptions, ReleaseOptions {
  readonly timeout?: number
  readonly purge?: boolean
}

interface Removal {
  readonly type: "UninstallRelease" | "DestroyApp"
  readonly kind: "release" | "app"
  readonly deed: "uninstall" | "destroy"
}

/** Plans the removal of a release, has it confirmed, commits it and follows it. */
export async function remove(name: string, options: Options, { type, kind, deed }: Removal): Promise<void> {
  const { purge, dryRun, detach, timeout: timeoutMs } = options
  const client = await clientFor(options)
  const ref = { namespace: client.namespace, name }
  const title = `${kind} ${fullName(ref)}`
  const { revision: ifGeneration } = await client.get(`${kind}s`, name)
  const terms = termsIn({ ...options, timeoutMs })
  const command = { type, ...ref, ...terms, purge, ifGeneration } as Plannable
  const plan = await client.releases.plan(command)
  if (plan.length > 0) print(textOfSteps(plan))
  if (dryRun) return print(`${title} ${deed}ed (dry run)`)
  await confirm(`${deed} ${title}`, options)
  const { index: from } = await client.submit(command)
  if (detach) return print(`${title} is being ${deed}ed`)
  const release = await awaitRelease(client, ref, { from, timeoutMs }, ({ status }) => status !== "uninstalling")
  for (const line of keptIn(release)) note(line)
  const doomed = new Set(
    plan.filter(({ action }) => action === "prune").map((step) => `${step.kind} ${fullName(step)}`),
  )
  if (release?.owns.some((one) => one.kept && doomed.has(`${one.resourceType} ${fullName(one)}`)))
    throw new Failure(`Part of ${title} could not be deleted. Try again once that can go.`)
  print(`${title} ${deed}ed`)
}
