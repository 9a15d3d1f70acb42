import type { Format } from "../format.ts"
import { sourceAt } from "../sources.ts"

/** A runefile has no `image` or `name` ahead of its first table. */
async function isAppSpec(path: string): Promise<boolean> {
  const source = /\.toml$/i.test(path) ? await sourceAt(path) : undefined
  const [head = ""] = source && "text" in source ? source.text.split(/^[ \t]*\[/m, 1) : []
  return /^[ \t]*"?(image|name)"?[ \t]*=/m.test(head)
}

export const appFormat: Format = {
  claims: async (paths) => (await Promise.all(paths.map(isAppSpec))).includes(true),
  compile: async (paths, inputs) => (await import("./render.ts")).renderApp(paths, inputs),
}
