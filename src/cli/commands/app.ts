import type { AppSpec } from "../../../domain/app/app-spec.ts"
import { ANSWERS_KEY, secretOfApp } from "../../../domain/app/model.ts"
import type { Order } from "../../../domain/app/order-spec.ts"
import { fullName } from "../../../domain/core/title.ts"
import { type Client, isProblem, type ViewOf } from "../../client/index.ts"
import { givenTo, parseAppSpec, textAt, type ValueFlags } from "../../formats/app/read.ts"
import { Faulty } from "../../formats/fault.ts"
import { refuseFaults } from "../cast.ts"
import { asFailure, EXIT, Failure, misuse } from "../failure.ts"
import { interview } from "../interview.ts"
import { type Format, note, print, printData } from "../output.ts"
import { type ReleaseOptions, reviseAndWait } from "../release.ts"
import { remove } from "../removal.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { get } from "./get.ts"
import { restart as restartService, scale, stop as stopService } from "./scale.ts"

interface Options extends SessionOptions, ReleaseOptions {
  readonly timeout?: number
}

interface OrderFlags extends Options, ValueFlags, Omit<Order, "values" | "bind"> {
  readonly bind?: readonly string[]
}

type Printing = Options & { readonly output: Format }

const orRefused = <Value>(reading: Promise<Value>): Promise<Value> =>
  reading.catch((error) => {
    if (error instanceof Faulty) refuseFaults(error.faults)
    throw error
  })

const specIn = (file: string): Promise<AppSpec> => orRefused(textAt(file).then(parseAppSpec))

async function publishOne(client: Client, spec: AppSpec, dryRun?: boolean): Promise<string> {
  const { impacts } = await client.submit({ type: "PublishApp", spec }, { dryRun })
  const outcome = impacts[0]?.action === "unchanged" ? "unchanged" : "published"
  if (dryRun) return `appspec ${spec.name} ${outcome} (dry run)`
  return `appspec ${spec.name} ${(await client.get("appspecs", spec.name)).version} ${outcome}`
}

export async function publish(files: readonly string[], options: Options): Promise<void> {
  const [specs, client] = [await Promise.all(files.map(specIn)), await clientFor(options)]
  for (const spec of specs) print(await publishOne(client, spec, options.dryRun))
}

export async function list(options: Printing & { readonly catalogue?: boolean }): Promise<void> {
  const flags = { ...options, headers: true }
  const catalogue = (): Promise<void> => get("appspecs", undefined, { ...flags, all: false, allNamespaces: false })
  if (options.catalogue) return catalogue()
  await get("apps", undefined, flags)
  if (options.output !== "table") return
  // Whoever is confined to a namespace cannot list it.
  const specs = await (await clientFor(options)).list("appspecs").catch((error) => {
    if (isProblem(error, "Forbidden")) return []
    throw error
  })
  if (specs.length === 0) return
  print("\nCatalogue:")
  await catalogue()
}

function bindingIn(assignment: string): [string, string] {
  const [spec, app] = assignment.split("=")
  if (!spec || !app) throw misuse("--bind takes a spec and an app, as in postgres=main-db.")
  return [spec, app]
}

/** The API names a field by its place in the command, and the user knows it by its flag. */
function inFlags(error: unknown): never {
  if (!isProblem(error, "Invalid")) throw error
  const { message } = asFailure(error)
  const advice = /^values\..* is required$/m.test(message)
    ? "\nGive each with --set NAME=TEXT, or in a file with -f."
    : ""
  const text = message
    .replace(/^values\./gm, "")
    .replace(/^bind\./gm, "--bind ")
    .replace(/^(cpu|memory|volume|replicas|version) must/gm, "--$&")
  throw new Failure(text + advice, EXIT.invalid)
}

async function deploy(name: string, flags: OrderFlags, mustBeNew?: boolean): Promise<void> {
  const { spec, version, replicas, cpu, memory, volume } = flags
  const given = { values: await orRefused(givenTo(flags)), bind: Object.fromEntries((flags.bind ?? []).map(bindingIn)) }
  const client = await clientFor(flags)
  const ref = { namespace: client.namespace, name }
  if (mustBeNew === false && (await client.get("apps", name)).status === "Destroyed")
    throw new Failure(`The app ${fullName(ref)} was destroyed. \`rune app install\` makes it again.`, EXIT.notFound)
  const form = await client.apps.form(name, { spec, version })
  if (mustBeNew && form.installedVersion)
    throw new Failure(`The app ${fullName(ref)} is installed. Upgrade it, or choose another --name.`, EXIT.conflict)
  const answers = process.stdin.isTTY && !flags.yes ? await interview(form, given) : given
  const order = { ...answers, spec: form.spec, version, replicas, cpu, memory, volume }
  const options = { ...flags, timeoutMs: flags.timeout }
  await reviseAndWait(client, { type: "DeployApp", ...ref, ...order }, options).catch(inFlags)
  if (!flags.dryRun && !flags.detach) note(`app ${fullName(ref)} is ${form.spec} ${form.version}`)
}

export const install = (spec: string, flags: OrderFlags & { readonly name?: string }): Promise<void> =>
  deploy(flags.name ?? spec, { ...flags, spec }, true)

export const upgrade = (name: string, flags: OrderFlags): Promise<void> => deploy(name, flags, false)

/** `rune cast` of a spec publishes it, and installs or upgrades its app. */
export async function cast(
  [file = "", ...others]: readonly string[],
  flags: Options & ValueFlags & { readonly release?: string },
): Promise<void> {
  if (others.length > 0) throw misuse("An app spec is cast alone, not with other paths.")
  if (flags.dryRun || flags.resetValues)
    throw misuse("An app spec is cast without --dry-run or --reset-values. See `rune app upgrade --help`.")
  const spec = await specIn(file)
  note(await publishOne(await clientFor(flags), spec))
  return deploy(flags.release ?? spec.name, { ...flags, spec: spec.name })
}

export async function values(name: string, options: Printing): Promise<void> {
  const client = await clientFor(options)
  const secret = secretOfApp(await client.get("apps", name))
  const { data } = await client.secrets.reveal(secret.name)
  return printData(JSON.parse(data[ANSWERS_KEY] ?? "{}"), options.output)
}

const appNamed = async (name: string, options: Options): Promise<ViewOf<"apps">> =>
  (await clientFor(options)).get("apps", name)

export async function start(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const { replicas: running } = await client.get("apps", name)
  return scale(name, running || (await client.apps.form(name)).replicas, { ...options, wait: true })
}

export async function stop(name: string, options: Options): Promise<void> {
  await appNamed(name, options)
  return stopService(name, { ...options, wait: true })
}

export async function restart(name: string, options: Options): Promise<void> {
  await appNamed(name, options)
  return restartService(`service/${name}`, { ...options, wait: true })
}

export async function destroy(name: string, options: Printing & { readonly force?: boolean }): Promise<void> {
  const { deleteData, dryRun, yes = options.force } = options
  // Without a terminal there is nobody to ask, and nothing is lost unless the data goes too.
  const flags = { ...options, yes: yes || (!process.stdin.isTTY && !deleteData) }
  await remove(name, flags, { type: "DestroyApp", kind: "app", deed: "destroy" })
  const { volumes } = await appNamed(name, options)
  if (volumes.length > 0 && !deleteData && !dryRun)
    note(`Its volumes are kept: ${volumes.join(", ")}. \`rune app destroy ${name} --delete-data\` deletes them.`)
}
