import * as Schema from "effect/Schema"
import { CASTABLE_KINDS } from "../../domain/commands.ts"
import { RunefileSchema } from "./runefile/schema.ts"
import { ManifestFile } from "./runeset/layout.ts"
import { SECTION_SPELLINGS, SPELLINGS } from "./spellings.ts"

/** The keywords that are looked at here. */
interface Node {
  readonly type?: string | readonly string[]
  readonly description?: string
  readonly enum?: readonly unknown[]
  readonly anyOf?: readonly Node[]
  readonly items?: Node
  readonly properties?: Readonly<Record<string, Node>>
  readonly additionalProperties?: Node | boolean
  readonly required?: readonly string[]
  readonly [keyword: string]: unknown
}

const CHOICES = "One of: "

const either = (...anyOf: readonly Node[]): Node => ({ anyOf })

const pairsBy = (key: string): Node => ({ type: "array", items: { type: "object", required: [key, "value"] } })

const inAnyCase = (words: readonly string[]): Node => {
  const caseless = (character: string): string =>
    /[a-z]/i.test(character) ? `[${character.toLowerCase()}${character.toUpperCase()}]` : `[${character}]`
  return { type: "string", pattern: `^(${words.map((word) => Array.from(word, caseless).join("")).join("|")})$` }
}

/** The other shapes that the reader takes for a field. */
function otherShapesOf(field: string, node: Node): Node[] {
  if (field.endsWith("Seconds")) return [{ type: "string", description: "A duration, such as 90s" }]
  if (field === "envFrom") return node.items ? [node.items] : []
  return field === "data" ? [pairsBy("key")] : field === "headers" ? [pairsBy("name")] : []
}

function asMapping({ required = [], ...node }: Node): Node {
  const own = Object.entries(node.properties ?? {}).map(([field, strict]): [string, Node] => {
    const shape = asWritten(strict)
    return [
      field,
      either(shape, ...otherShapesOf(field, shape), ...(required.includes(field) ? [] : [{ type: "null" }])),
    ]
  })
  const shapes = new Map(own)
  const respelled = new Set<string>()
  for (const [spelling, fields] of SPELLINGS) {
    const meant = own.find(([field]) => fields.includes(field))
    if (!meant || shapes.has(spelling)) continue
    shapes.set(spelling, { ...meant[1], description: `The same as ${meant[0]}` })
    respelled.add(meant[0])
  }
  const { additionalProperties: others } = node
  return {
    ...node,
    properties: Object.fromEntries(shapes),
    required: required.filter((field) => !respelled.has(field)),
    additionalProperties: typeof others === "object" ? either(asWritten(others), { type: "null" }) : others,
  }
}

/** Widens a value's schema to what a file may have for it, so that an editor marks nothing that the reader takes. */
function asWritten(node: Node): Node {
  if (node.anyOf) return { ...node, anyOf: node.anyOf.map(asWritten) }
  if (node.type === "object") return asMapping(node)
  if (node.type === "array") return { ...node, ...(node.items && { items: asWritten(node.items) }) }
  if (node.type === "boolean") return either(node, inAnyCase(["true", "false", "yes", "no", "on", "off"]))
  // The library's way to write a number as text.
  if (node.enum?.includes("NaN")) return { type: "string", pattern: "^-?[0-9][0-9_]*$" }
  if (node.type !== "string" || node.enum) return node
  const choices = node.description?.startsWith(CHOICES) && node.description.slice(CHOICES.length).split(", ")
  return choices ? either({ enum: choices }, inAnyCase(choices)) : { ...node, type: ["string", "number", "boolean"] }
}

const nodeOf = (schema: Schema.Constraint): Node =>
  asWritten(Schema.toJsonSchemaDocument(schema, { onExcessProperty: "error" }).schema as Node)

function castFile(): Node {
  const $defs: Record<string, Node> = {}
  const properties: Record<string, Node> = {}
  for (const { name, plural, cast } of CASTABLE_KINDS) {
    const spec = nodeOf(cast.spec)
    const one = { $ref: `#/$defs/${name}` }
    $defs[name] = { ...spec, properties: { ...spec.properties, skip: asWritten({ type: "boolean" }) } }
    Object.assign(properties, { [name]: one, [plural]: { type: ["array", "null"], items: one } })
  }
  for (const [spelling, key] of SECTION_SPELLINGS) properties[spelling] = properties[key] ?? {}
  return { type: "object", properties, additionalProperties: false, $defs }
}

const SCHEMAS = {
  cast: { title: "Runelog cast file", make: castFile },
  runefile: { title: "Runelog runefile", make: () => nodeOf(RunefileSchema) },
  runeset: { title: "Runelog runeset manifest", make: () => nodeOf(ManifestFile) },
}

export type SchemaName = keyof typeof SCHEMAS

export const SCHEMA_NAMES = Object.keys(SCHEMAS) as readonly SchemaName[]

/** For editors. It has the shapes and names of fields; only `rune lint` has every rule. */
export function jsonSchemaOf(name: SchemaName): object {
  const { title, make } = SCHEMAS[name]
  return { $schema: "https://json-schema.org/draft/2020-12/schema", title, ...make() }
}
