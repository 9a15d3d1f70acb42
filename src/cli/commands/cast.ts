import type { Client } from "../../client/index.ts"
import { appFormat } from "../../formats/app/format.ts"
import type { Compiled } from "../../formats/format.ts"
import { withoutValues } from "../../formats/specs.ts"
import { byPlural, castAndWait, compiled } from "../cast.ts"
import { misuse } from "../failure.ts"
import { type Format, printData } from "../output.ts"
import { castRelease, type ReleaseOptions, recallWith } from "../release.ts"
import { clientFor, configuredNamespace, type SessionOptions } from "../session.ts"
import { siteOf } from "../site.ts"

export interface CastFlags extends SessionOptions, ReleaseOptions {
  readonly recursive?: boolean
  readonly render?: boolean
  readonly timeout?: number
  readonly release?: string
  readonly values?: readonly string[]
  readonly set?: readonly string[]
}

const RELEASE_FLAGS = {
  adopt: "--adopt",
  atomic: "--atomic",
  deleteData: "--delete-data",
  reuseValues: "--reuse-values",
  resetValues: "--reset-values",
} as const

const COMPOSE_FLAGS = { profile: "--profile", envFile: "--env-file", registry: "--registry", binds: "--binds" } as const

function render({ resources }: Compiled, output?: Format): Promise<void> {
  const lists = byPlural(resources.map((one) => ({ ...one, spec: withoutValues(one.plural, one.spec) })))
  if (output === "json") return printData(lists, "json")
  const filled = Object.entries(lists).filter(([, specs]) => specs.length > 0)
  return printData(filled.length > 0 ? Object.fromEntries(filled) : lists, "yaml")
}

export async function cast(paths: readonly string[], flags: CastFlags): Promise<void> {
  if (!flags.render && (await appFormat.claims(paths))) return (await import("./app.ts")).cast(paths, flags)
  let client: Promise<Client> | undefined
  const connect = (): Promise<Client> => {
    client ??= clientFor(flags)
    return client
  }
  const found = await compiled(paths, {
    ...flags,
    defaultNamespace: await configuredNamespace(flags),
    mode: flags.render ? "render" : flags.dryRun ? "dry-run" : "apply",
    recall: flags.render && !flags.reuseValues ? undefined : recallWith(connect, flags),
    site: async () => siteOf(await connect()),
  })
  const stray = Object.entries(RELEASE_FLAGS).find(([option]) => option in flags)
  if (stray && !found.release) throw misuse(`${stray[1]} goes with a release. Name one with --release.`)
  const foreign = Object.entries(COMPOSE_FLAGS).find(([option]) => option in flags)
  if (foreign && found.release?.source.type !== "compose") throw misuse(`${foreign[1]} goes with a Compose project.`)
  if (flags.render) return render(found, flags.output)
  const options = { ...flags, timeoutMs: flags.timeout }
  return found.release
    ? castRelease(await connect(), found.release, found.resources, options)
    : castAndWait(await connect(), found.resources, options)
}
