import { fullName, titleOf } from "../../../domain/core/title.ts"
import { KIND_FACTS } from "../../client/kinds.ts"
import { CAN_BE_NEEDED, LINK_COLUMNS, type Link, linksOf, linksTo, stateOf } from "../dependencies.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { type Format, note, print, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { table } from "../table.ts"
import { parseNamedTarget, serviceName } from "../targets.ts"

interface Options extends SessionOptions {
  readonly output: Format
  readonly stale?: boolean
  readonly dot?: boolean
}

interface Graph {
  readonly roots: readonly string[]
  /** By full name, for the roots and for every service that they lead to. */
  readonly links: ReadonlyMap<string, readonly Link[]>
}

async function readGraph(service: string | undefined, options: Options): Promise<Graph> {
  const { stale } = options
  const client = await clientFor(options)
  const roots =
    service === undefined
      ? await client.list("services", { stale })
      : [await client.get("services", serviceName(service), { stale })]
  const all = await client.list("services", { allNamespaces: true, stale })
  const known = new Map(all.map((one) => [fullName(one), linksOf(one)]))
  const links = new Map(roots.map((one) => [fullName(one), linksOf(one)]))
  for (const reached of links.values())
    for (const link of reached)
      if (link.kind === "service" && !links.has(fullName(link)))
        links.set(fullName(link), known.get(fullName(link)) ?? [])
  return { roots: roots.map(fullName), links }
}

async function show(links: readonly Link[], { output }: Options, ifNone: string): Promise<void> {
  if (output !== "table") await printData(links, output)
  else if (links.length > 0) print(table(LINK_COLUMNS, links))
  else note(ifNone)
}

/** Optional dependencies are shown, and fail nothing. */
async function judge(links: readonly Link[], options: Options, test: "exists" | "met", code: number): Promise<void> {
  await show(links, options, "There are no dependencies.")
  const bad = links.filter((link) => !link.optional && !link[test]).length
  if (bad === 0) return
  const subject = bad === 1 ? "1 dependency is" : `${bad} dependencies are`
  throw new Failure(`${subject} ${test === "met" ? "not met" : "missing"}.`, code)
}

export async function validate(service: string | undefined, options: Options): Promise<void> {
  const { links } = await readGraph(service, options)
  await judge([...links.values()].flat(), options, "exists", EXIT.invalid)
}

export async function check(service: string | undefined, options: Options): Promise<void> {
  const { roots, links } = await readGraph(service, options)
  const direct = roots.flatMap((root) => links.get(root) ?? [])
  await judge(direct, options, "met", EXIT.failed)
}

export async function graph(service: string | undefined, options: Options): Promise<void> {
  const found = await readGraph(service, options)
  const links = [...found.links.values()].flat()
  if (options.dot) return print(["digraph dependencies {", ...links.map(edgeOf), "}"].join("\n"))
  if (options.output !== "table" || links.length === 0) return show(links, options, "There are no dependencies.")
  print(treeOf(found).join("\n"))
}

const edgeOf = (link: Link): string =>
  `  "service ${link.from}" -> "${titleOf(link)}"${link.optional ? " [style=dashed]" : ""}`

/** A service that is reached twice is unfolded once. */
function treeOf({ roots, links }: Graph): string[] {
  const unfolded = new Set<string>()
  function below(name: string, indent: string): string[] {
    const own = links.get(name) ?? []
    if (unfolded.has(name)) return own.length > 0 ? [`${indent}└─ (as above)`] : []
    unfolded.add(name)
    return own.flatMap((link, at) => {
      const [branch, trunk] = at === own.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "]
      const line = `${indent}${branch}${titleOf(link)} (${link.optional ? "optional, " : ""}${stateOf(link)})`
      return [line, ...(link.kind === "service" ? below(fullName(link), indent + trunk) : [])]
    })
  }
  const needed = new Set([...links.values()].flat().map(titleOf))
  return roots.flatMap((root) => (needed.has(`service ${root}`) ? [] : [`service ${root}`, ...below(root, "")]))
}

export async function dependents(word: string, options: Options): Promise<void> {
  const { plural, name } = parseNamedTarget(word.includes("/") ? word : `service/${word}`)
  const { name: kind, namespaced } = KIND_FACTS[plural]
  if (!CAN_BE_NEEDED.includes(kind)) throw misuse(`No service can depend on ${plural}.`)
  const client = await clientFor(options)
  const target = { kind, namespace: namespaced ? client.namespace : undefined, name }
  const links = await linksTo(client, target, options.stale)
  // What is needed may be missing. What is neither needed nor there is probably misspelt.
  if (links.length === 0) await client.get(plural, name, { stale: options.stale })
  await show(links, options, `No service depends on the ${titleOf(target)}.`)
}
