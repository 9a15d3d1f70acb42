import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { CASTABLE_KINDS } from "../../domain/commands.ts"
import { ManifestFile } from "../../src/formats/runeset/layout.ts"
import { code, NOTICE, page, table } from "./markdown.ts"

const MANUALS = {
  alertrule: "observability",
  channel: "observability",
  configmap: "secrets",
  function: "functions",
  gateway: "ingress",
  job: "jobs",
  namespace: "cast-files",
  policy: "access",
  registry: "secrets",
  route: "ingress",
  savedview: "observability",
  secret: "secrets",
  secretsengine: "secrets",
  service: "cast-files",
  serviceaccount: "access",
  stack: "stacks",
  storageclass: "volumes",
  user: "access",
  volume: "volumes",
}

const WORDS = { String: "text", Number: "number", Boolean: "truth", Unknown: "any", Null: "null" }

/** The shapes that a file may have. A choice is text there, and only its decoded side has the words. */
function shapesOf(ast) {
  const written = ast.encoding?.at(-1).to
  const isChoice = (ast.types ?? [ast]).every(({ _tag }) => _tag === "Literal")
  if (written && !isChoice && written._tag !== ast._tag && !written.types?.some(SchemaAST.isUndefined))
    return shapesOf(written)
  return ast._tag === "Union" ? ast.types.flatMap(shapesOf) : SchemaAST.isUndefined(ast) ? [] : [ast]
}

function wordFor(ast) {
  if (ast._tag === "Literal") return code(ast.literal)
  if (ast._tag === "Arrays") return `list of ${typeOf(ast.rest[0] ?? ast.elements[0])}`
  if (ast._tag !== "Objects") return WORDS[ast._tag] ?? "any"
  return ast.indexSignatures.length > 0 ? `${typeOf(ast.indexSignatures[0].type)} by name` : "mapping"
}

const typeOf = (ast) => [...new Set(shapesOf(ast).map(wordFor))].join(" or ")

/** What the schema makes of a mapping that lacks the field. */
function defaultOf(field) {
  const decoded = Schema.decodeUnknownOption(Schema.make(new SchemaAST.Objects([field], [])))({})
  if (Option.isNone(decoded)) return "required"
  const value = decoded.value[field.name]
  return value === undefined ? "" : code(typeof value === "string" && value ? value : JSON.stringify(value))
}

/** The mappings with named fields that a value is, or is a list of. */
const structsIn = (ast, path) =>
  shapesOf(ast).flatMap((shape) => {
    if (shape._tag === "Arrays") return shape.rest.flatMap((item) => structsIn(item, `${path}[]`))
    return shape.propertySignatures?.length > 0 ? [{ struct: shape, path }] : []
  })

/** `seen` has where each set of fields was first listed, so that it is listed once. */
function rowsOf(ast, parent, kind, seen) {
  return structsIn(ast, parent).flatMap(({ struct, path }) => {
    const nameOf = (key) => (path ? `${path}.${key}` : key)
    if (seen.has(struct.propertySignatures))
      return [[code(nameOf("*")), `as in ${seen.get(struct.propertySignatures)}`, ""]]
    seen.set(struct.propertySignatures, `[${kind}](#${kind})${path && ` ${code(path)}`}`)
    return [
      ...struct.propertySignatures.flatMap((field) => [
        [code(nameOf(field.name)), typeOf(field.type), defaultOf(field)],
        ...rowsOf(field.type, nameOf(field.name), kind, seen),
      ]),
      ...(struct.annotations?.unsupported ?? []).map((key) => [code(nameOf(key)), "refused", ""]),
    ]
  })
}

export function specReference() {
  const seen = new Map()
  const fields = (schema, kind) => table(["Field", "Type", "Default"], rowsOf(schema.ast, "", kind, seen))
  // Other kinds borrow from a service.
  const kinds = CASTABLE_KINDS.toSorted((a, b) =>
    a.name === "service" || (b.name !== "service" && a.name < b.name) ? -1 : 1,
  )
  return page(
    "# Spec reference",
    `${NOTICE} It has every field of a [cast file](cast-files.md). "Required" holds where the field's parent is given. A default that depends on other fields, or on the cluster, is in the kind's manual.`,
    kinds.map(({ name }) => `[${name}](#${name})`).join(", "),
    kinds.map(({ name, plural, cast }) => [
      `## ${name}`,
      `A list goes under ${code(plural)}.${MANUALS[name] ? ` See [the manual](${MANUALS[name]}.md).` : ""}`,
      fields(cast.spec, name),
    ]),
    "## runeset.yaml",
    "See [the manual](releases.md).",
    fields(ManifestFile, "runeset"),
  )
}
