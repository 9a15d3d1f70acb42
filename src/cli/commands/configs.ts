import { isUtf8 } from "node:buffer"
import type { CommandInput } from "../../../domain/commands.ts"
import type { ConfigKind } from "../../../domain/config/reference-spec.ts"
import { titleOf } from "../../../domain/core/title.ts"
import type { Client } from "../../client/index.ts"
import { EXIT, Failure } from "../failure.ts"
import { type Format, print, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, table } from "../table.ts"
import { type ValueFlags, valuesOf } from "../values.ts"
import { unlessMissing } from "../waiting.ts"

interface Options extends SessionOptions, ValueFlags {
  readonly kind: ConfigKind
  readonly output: Format
  readonly dryRun?: boolean
}

const pluralOf = (kind: ConfigKind): "secrets" | "configmaps" => `${kind}s`

/** A secret's values go in base64, so that nothing in them is taken for a reference. */
async function dataOf(options: Options, literals?: readonly string[]): Promise<object> {
  const values = [...(await valuesOf(options, literals))]
  if (options.kind === "secret")
    return { dataBase64: Object.fromEntries(values.map(([key, value]) => [key, value.toString("base64")])) }
  const binary = values.find(([, value]) => !isUtf8(value))
  if (binary) throw new Failure(`The value of "${binary[0]}" is not UTF-8 text. A secret can hold it.`, EXIT.invalid)
  return { data: Object.fromEntries(values.map(([key, value]) => [key, value.toString()])) }
}

async function send(client: Client, verb: string, fields: object, { kind, dryRun }: Options): Promise<void> {
  const command = { type: verb + (kind === "secret" ? "Secret" : "Configmap"), ...fields } as CommandInput
  for (const impact of (await client.submit(command, { dryRun })).impacts) {
    const version = impact.kind === kind ? `, version ${impact.generation}` : ""
    print(`${titleOf(impact)} ${impact.action}${version}${dryRun ? " (dry run)" : ""}`)
  }
}

async function change(verb: string, name: string, fields: object, options: Options): Promise<void> {
  const client = await clientFor(options)
  await send(client, verb, { namespace: client.namespace, name, ...fields }, options)
}

export async function create(name: string, options: Options & { readonly replace?: boolean }): Promise<void> {
  const [data, client] = [await dataOf(options), await clientFor(options)]
  const labels = options.replace ? (await unlessMissing(client.get(pluralOf(options.kind), name)))?.labels : undefined
  const spec = { namespace: client.namespace, name, labels, ...data }
  await send(client, "Apply", { spec, ifGeneration: options.replace ? undefined : 0 }, options)
}

export async function update(name: string, options: Options): Promise<void> {
  const [data, client] = [await dataOf(options), await clientFor(options)]
  const { namespace, labels, version, ...view } = await client.get(pluralOf(options.kind), name)
  if ("engine" in view)
    throw new Failure(`The secret "${name}" is dynamic. Rotate it, or cast it again as a static one.`, EXIT.conflict)
  await send(client, "Apply", { spec: { namespace, name, labels, ...data }, ifGeneration: version }, options)
}

export const set = async (name: string, literals: readonly string[], options: Options): Promise<void> =>
  change("Patch", name, await dataOf(options, literals), options)

export const unset = (name: string, keys: readonly string[], options: Options): Promise<void> =>
  change("Patch", name, { unset: keys }, options)

export const rollback = (name: string, options: Options & { readonly to?: number }): Promise<void> =>
  change("Rollback", name, { version: options.to }, options)

export async function versions(name: string, options: Options): Promise<void> {
  const { versions } = await (await clientFor(options)).get(pluralOf(options.kind), name)
  if (options.output !== "table") return printData(versions, options.output)
  const columns: Column<(typeof versions)[number]>[] = [
    ["VERSION", ({ version }) => version],
    ["CREATED", ({ createdAt }) => createdAt],
    ["INDEX", ({ index }) => index],
    ["KEYS", ({ dataKeys }) => dataKeys.join(",")],
  ]
  print(table(columns, versions))
}

/** One key's value is printed byte for byte, unless a terminal would take it for commands. */
export async function reveal(
  name: string,
  key: string | undefined,
  options: Options & { readonly version?: number },
): Promise<void> {
  const { kind, output } = options
  const { secrets } = await clientFor(options)
  const values = await (kind === "secret" ? secrets.reveal(name, options) : secrets.configmapData(name, options))
  const asked = (data: object = {}): [string, string][] => Object.entries(data).filter(([one]) => (key ?? one) === one)
  const [texts, binaries] = [asked(values.data), asked(values.dataBase64)]
  if (texts.length + binaries.length === 0)
    throw new Failure(`The ${kind} "${name}" has no key "${key}".`, EXIT.notFound)
  const dataBase64 = binaries.length > 0 ? Object.fromEntries(binaries) : undefined
  if (output !== "table") return printData({ ...values, data: Object.fromEntries(texts), dataBase64 }, output)
  const rows = [...texts, ...binaries.map(([one, value]): [string, string] => [one, `(base64) ${value}`])]
  const columns: Column<[string, string]>[] = [
    ["KEY", ([one]) => one],
    ["VALUE", ([, value]) => value],
  ]
  if (key === undefined) print(table(columns, rows.sort()))
  else if (process.stdout.isTTY) print(rows[0]?.[1] ?? "")
  else process.stdout.write(texts[0]?.[1] ?? Buffer.from(binaries[0]?.[1] ?? "", "base64"))
}

export async function createNamespace(
  name: string,
  { description, dryRun, ...options }: SessionOptions & { readonly description?: string; readonly dryRun?: boolean },
): Promise<void> {
  await (await clientFor(options)).apply("namespaces", { name, description }, { ifGeneration: 0, dryRun })
  print(`namespace ${name} created${dryRun ? " (dry run)" : ""}`)
}
