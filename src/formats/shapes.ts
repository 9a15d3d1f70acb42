import { parseDuration } from "../../domain/core/duration.ts"
import { type Pair, pairNamed, type Tree } from "./tree.ts"

const asList = (tree: Tree): Tree => (tree.shape === "list" ? tree : { ...tree, shape: "list", items: [tree] })

/** From a list of `{ KEY: ..., value: ... }`. Any other list stays, to be refused. */
const asMapping =
  (keyField: string) =>
  (tree: Tree): Tree => {
    if (tree.shape !== "list") return tree
    const pairs = tree.items.flatMap((item): Pair | [] => {
      if (item.shape !== "mapping" || item.pairs.length !== 2) return []
      const [key, value] = [keyField, "value"].map((name) => pairNamed(item, name)?.value)
      return key?.shape === "scalar" && value ? { key, value } : []
    })
    return pairs.length === tree.items.length ? { ...tree, shape: "mapping", pairs } : tree
  }

function asSeconds(tree: Tree): Tree {
  if (tree.shape !== "scalar") return tree
  const milliseconds = parseDuration(tree.text)
  return milliseconds === undefined ? tree : { ...tree, value: milliseconds / 1000 }
}

const SHAPES: ReadonlyMap<string, (tree: Tree) => Tree> = new Map([
  ["envFrom", asList],
  ["headers", asMapping("name")],
  ["data", asMapping("key")],
])

/** A field's value in the shape that its schema has, if it was written in another that means the same. */
export const reshaped = (field: string, tree: Tree): Tree =>
  field.endsWith("Seconds") ? asSeconds(tree) : (SHAPES.get(field)?.(tree) ?? tree)
