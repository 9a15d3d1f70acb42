import { parseDuration } from "../../domain/core/duration.ts"
import { quoted } from "../contract/hcl.ts"
import { referenceIn } from "./placeholders.ts"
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

const jsonOf = (tree: Tree): string => {
  if (tree.shape === "list") return `[${tree.items.map(jsonOf).join(",")}]`
  if (tree.shape === "scalar") return tree.value === null ? "null" : quoted(tree.text)
  return `{${tree.pairs.map(({ key, value }) => `${quoted(key.text)}:${jsonOf(value)}`).join(",")}}`
}

/** OpenTofu reads a list or a map from text. One with a reference stays, to be refused: its value would be read as code. */
function withCollectionsAsText(tree: Tree): Tree {
  if (tree.shape !== "mapping") return tree
  const asText = (value: Tree): Tree =>
    value.shape === "scalar" || referenceIn(jsonOf(value))
      ? value
      : { ...value, shape: "scalar", text: jsonOf(value), value: jsonOf(value) }
  return { ...tree, pairs: tree.pairs.map(({ key, value }) => ({ key, value: asText(value) })) }
}

const SHAPES: ReadonlyMap<string, (tree: Tree) => Tree> = new Map([
  ["envFrom", asList],
  ["variables", withCollectionsAsText],
  ["headers", asMapping("name")],
  ["data", asMapping("key")],
])

/** A field's value in the shape that its schema has, if it was written in another that means the same. */
export const reshaped = (field: string, tree: Tree): Tree =>
  field.endsWith("Seconds") ? asSeconds(tree) : (SHAPES.get(field)?.(tree) ?? tree)
