import { existsSync } from "node:fs"
import type { Document } from "yaml"
import { contextIn, settingsOfContext } from "../../client/config.ts"
import { fieldsOf, readConfig } from "../../client/config-file.ts"
import {
  type ConfigOptions,
  type ContextOptions,
  contextsIn,
  editOwnConfig,
  readablePath,
  revised,
  saveContext,
  tokenGiven,
} from "../contexts.ts"
import { EXIT, Failure } from "../failure.ts"
import { type Format, note, print, printData } from "../output.ts"
import { type Column, table } from "../table.ts"

type Options = ConfigOptions & { readonly output: Format }

interface Summary {
  readonly name: string
  readonly current: boolean
  readonly servers?: readonly string[]
  readonly defaultNamespace?: string
  readonly login: "refresh" | "static" | "none"
}

const COLUMNS: readonly Column<Summary>[] = [
  ["NAME", ({ name }) => name],
  ["CURRENT", ({ current }) => (current ? "*" : "")],
  ["SERVER", ({ servers }) => servers?.[0]],
  ["NAMESPACE", ({ defaultNamespace }) => defaultNamespace],
  ["LOGIN", ({ login }) => login],
]

async function summaryOf(config: Document, name: string): Promise<Summary> {
  const context = fieldsOf(contextsIn(config)[name])
  const { servers, namespace, token } = await settingsOfContext(context)
  const login = context.refreshToken ? "refresh" : token ? "static" : "none"
  return { name, current: config.get("current-context") === name, servers, defaultNamespace: namespace, login }
}

function known(config: Document, name: string): string {
  if (Object.hasOwn(contextsIn(config), name)) return name
  throw new Failure(`There is no context "${name}". \`rune context list\` lists them.`, EXIT.notFound)
}

export async function list(options: Options): Promise<void> {
  const path = readablePath(options)
  const config = existsSync(path) ? await readConfig(path) : undefined
  const summaries = config
    ? await Promise.all(Object.keys(contextsIn(config)).map((name) => summaryOf(config, name)))
    : []
  if (options.output !== "table") await printData(summaries, options.output)
  else if (summaries.length > 0) print(table(COLUMNS, summaries))
  else note("There are no contexts. `rune login` adds one.")
}

export async function view(name: string | undefined, options: Options): Promise<void> {
  const path = readablePath(options)
  const config = await readConfig(path)
  const summary = await summaryOf(config, known(config, name ?? contextIn(path, config, options.context)[0]))
  if (options.output === "table") print(table(COLUMNS, [summary]))
  else await printData(summary, options.output)
}

export async function use(name: string, options: ConfigOptions): Promise<void> {
  await editOwnConfig(options, (config) => config.set("current-context", known(config, name)))
  print(`context ${name} is current`)
}

export async function set(name: string, options: ContextOptions): Promise<void> {
  const token = await tokenGiven(options)
  await editOwnConfig(options, async (config) => {
    saveContext(config, name, await revised(fieldsOf(contextsIn(config)[name]), token, options))
    if (Object.keys(contextsIn(config)).length === 1 && !config.get("current-context"))
      config.set("current-context", name)
  })
  print(`context ${name} saved`)
}

export async function remove(name: string, options: ConfigOptions): Promise<void> {
  // current-context is left dangling, so that the next command cannot fall on another cluster.
  await editOwnConfig(options, (config) => config.deleteIn(["contexts", known(config, name)]))
  print(`context ${name} deleted`)
}
