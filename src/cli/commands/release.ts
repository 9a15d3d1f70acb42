import { fullName } from "../../../domain/core/title.ts"
import type { RevisionView } from "../../../domain/release/kind.ts"
import { briefly, type Step } from "../../../domain/release/model.ts"
import { misuse } from "../failure.ts"
import { counted, type Format, note, print, printData } from "../output.ts"
import { type ReleaseOptions, reviseAndWait } from "../release.ts"
import { remove } from "../removal.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { textOfSteps } from "../steps.ts"
import { type Column, table } from "../table.ts"
import { type CastFlags, cast } from "./cast.ts"
import { get } from "./get.ts"

interface Options extends SessionOptions, ReleaseOptions {
  readonly output: Format
  readonly timeout?: number
}

export const list = (options: Options): Promise<void> => get("releases", undefined, { ...options, headers: true })

const DRIFT: Partial<Record<Step["action"], string>> = { create: "missing", update: "changed" }

export async function status(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const release = await client.get("releases", name)
  const drift = release.status.startsWith("uninstall") ? [] : await client.releases.diff(name)
  if (options.output !== "table") return printData({ ...release, drift }, options.output)
  const { source, manifest, valueNames, owns } = release
  const drifted = new Map(drift.map((step) => [`${step.kind} ${fullName(step)}`, DRIFT[step.action]]))
  const facts = {
    Release: fullName(release),
    Status: [release.status, release.stage && `(${release.stage})`, release.statusMessage].filter(Boolean).join(" "),
    Revision: release.revision,
    Version: manifest?.version,
    Source: source && [source.location, source.digest].filter(Boolean).join(" "),
    Values: briefly(valueNames),
    Updated: release.updatedAt,
    Drift: drift.length > 0 ? `${counted(drift.length, "resource")}; \`rune release diff ${name}\` shows how` : "none",
  }
  const columns: Column<(typeof owns)[number]>[] = [
    ["KIND", ({ resourceType }) => resourceType],
    ["NAME", fullName],
    [
      "STATE",
      (one) => (one.kept ? `kept: ${one.kept}` : (drifted.get(`${one.resourceType} ${fullName(one)}`) ?? "in sync")),
    ],
  ]
  const lines = Object.entries(facts).flatMap(([label, fact]) => (fact ? [`${`${label}:`.padEnd(10)}${fact}`] : []))
  print([...lines, ...(owns.length > 0 ? ["", table(columns, owns)] : [])].join("\n"))
}

const HISTORY: readonly Column<RevisionView>[] = [
  ["REVISION", ({ revision }) => revision],
  ["STATUS", ({ status }) => status],
  ["TAG", ({ tag }) => tag],
  ["VERSION", ({ manifest }) => manifest?.version],
  ["TIME", ({ createdAt }) => createdAt],
  ["BY", ({ actor }) => actor],
  ["ENTRY", ({ index }) => index],
  ["NOTE", ({ restores, statusMessage }) => statusMessage ?? (restores && `Rollback to ${restores}`)],
]

export async function history(name: string, options: Options): Promise<void> {
  const release = await (await clientFor(options)).get("releases", name)
  return options.output === "table"
    ? print(table(HISTORY, release.history))
    : printData(release.history, options.output)
}

export async function diff(
  name: string,
  paths: readonly string[],
  options: Options & CastFlags & { readonly from?: number; readonly to?: number },
): Promise<void> {
  const { from, to, output, values, set, reuseValues, resetValues } = options
  if (paths.length > 0 ? (from ?? to) !== undefined : values || set || reuseValues || resetValues)
    throw misuse("Values go with a source to compare, and --from and --to go without one.")
  if (paths.length > 0) return cast(paths, { ...options, release: name, dryRun: true, adopt: true })
  const steps = await (await clientFor(options)).releases.diff(name, { from, to })
  if (output !== "table") return printData(steps, output)
  return steps.length > 0 ? print(textOfSteps(steps)) : note("Nothing differs.")
}

export async function values(name: string, options: Options & { readonly revision?: number }): Promise<void> {
  const { revision, output } = options
  return printData(await (await clientFor(options)).releases.values(name, { revision }), output)
}

export async function rollback(
  name: string,
  revision: number | string | undefined,
  options: Options & { readonly to?: number | string },
): Promise<void> {
  if (revision !== undefined && options.to !== undefined) throw misuse("Name the revision once.")
  const client = await clientFor(options)
  const order = { type: "RollbackRelease", namespace: client.namespace, name, to: revision ?? options.to } as const
  return reviseAndWait(client, order, { ...options, timeoutMs: options.timeout })
}

export const uninstall = (name: string, options: Options & { readonly purge?: boolean }): Promise<void> =>
  remove(name, options, { type: "UninstallRelease", kind: "release", deed: "uninstall" })
