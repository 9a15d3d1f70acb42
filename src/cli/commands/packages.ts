import { basename } from "node:path"
import { rankOf, satisfies } from "../../../domain/package/version-spec.ts"
import { COLUMNS, sizeOf } from "../../client/columns.ts"
import type { ViewOf } from "../../client/index.ts"
import type { PushProgress } from "../../client/packages.ts"
import { type Format, note, print, printable, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { Table } from "../table.ts"
import { type DeleteOptions, remove as removeResource } from "./delete.ts"

const PLAIN_INTERVAL_MS = 1_000

interface Options extends SessionOptions {
  readonly output: Format
}

/** On a terminal it redraws one line. Elsewhere it adds one now and then. */
async function progressOf(file: string): Promise<{ show(progress: PushProgress): void; end(): void }> {
  const redraw = process.stderr.isTTY
    ? (await import("log-update")).createLogUpdate(process.stderr, { showCursor: true })
    : undefined
  let shownAt = Number.NEGATIVE_INFINITY
  return {
    show({ stage, bytes, size }) {
      const line = `${basename(file)}: ${stage}, ${sizeOf(bytes)} of ${sizeOf(size)} (${Math.floor((100 * bytes) / size)}%)`
      if (redraw) return redraw(printable(line))
      if (performance.now() - shownAt < PLAIN_INTERVAL_MS) return
      shownAt = performance.now()
      note(line)
    },
    end: () => redraw?.clear(),
  }
}

export async function push(
  files: readonly string[],
  options: Options & { readonly overwrite?: boolean },
): Promise<void> {
  const { packages } = await clientFor(options)
  const views: ViewOf<"packages">[] = []
  for (const file of files) {
    const { show, end } = await progressOf(file)
    const pushed = await packages.push(file, { overwrite: options.overwrite, onProgress: show }).finally(end)
    const { name, size } = pushed.package
    const resumed = pushed.sentBytes < size ? `, resumed after ${sizeOf(size - pushed.sentBytes)}` : ""
    if (options.output === "table")
      print(`package ${name} ${pushed.isNew ? `pushed (${sizeOf(size)}${resumed})` : "unchanged"}`)
    views.push(pushed.package)
  }
  if (options.output !== "table") await printData(views, options.output)
}

export async function list(
  name: string | undefined,
  options: Options & { readonly version?: string; readonly all?: boolean; readonly headers?: boolean },
): Promise<void> {
  const all = await (await clientFor(options)).list("packages", { all: options.all })
  const orderOf = (one: ViewOf<"packages">): string => `${one.package} ${rankOf(one.version)} ${one.name}`
  const chosen = all
    .filter((one) => (name ?? one.package) === one.package && satisfies(one.version, options.version))
    .sort((a, b) => (orderOf(a) < orderOf(b) ? -1 : 1))
  if (options.output !== "table") return printData(chosen, options.output)
  return chosen.length > 0
    ? print(new Table(COLUMNS.packages).render(chosen, options.headers))
    : note("There are no such packages.")
}

export async function remove(names: readonly string[], options: DeleteOptions): Promise<void> {
  for (const name of names) await removeResource("package", name, { ...options, dependencies: false })
}
