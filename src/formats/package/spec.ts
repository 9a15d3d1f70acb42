import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { decoder } from "../../../domain/core/decode.ts"
import { between, MapOf, NonEmptyText, rule, Text } from "../../../domain/core/fields.ts"
import { Metadata } from "../../../domain/package/header-spec.ts"
import { Faulty, placedFaults, placeFinder, type Report } from "../fault.ts"
import { parseToml } from "../runefile/toml.ts"
import type { Source } from "../sources.ts"
import { Transcript } from "../transcript.ts"

const MAX_SPEC_CHARS = 64 * 1024

const optional = Schema.optionalKey

const InnerPath = NonEmptyText.check(
  rule((path: string) => !/^\/|(^|\/)\.\.(\/|$)/.test(path), "must stay inside the package's directory"),
)
const Patterns = optional(Schema.Array(InnerPath))

/** InnerStack's templates have these keys with empty lists, which ask for nothing. */
const Unsupported = (remedy: string): Schema.optionalKey<Schema.$Array<Schema.Unknown>> =>
  optional(Schema.Array(Schema.Unknown).check(Schema.isMaxLength(0, { message: `is not supported: ${remedy}` })))

const Shrinking = Unsupported("list the files under include, or run your own tool on them in the script")

const Build = Schema.Struct({
  include: Patterns,
  exclude: Patterns,
  script: optional(Text),
  file: optional(Schema.Union([InnerPath, Schema.Literal("")])),
  env: optional(MapOf(/^[A-Za-z_]\w*$/, "is not a variable's name: use letters, digits and '_'", Text)),
  minify_js: Shrinking,
  minify_css: Shrinking,
  minify_html: Shrinking,
  optimize_png: Shrinking,
}).check(between(({ script, file }, fault) => void (script && file && fault("cannot go with script", "file"))))

const PackageSpec = Schema.Struct({
  metadata: Metadata,
  build: optional(Build),
  dependencies: Unsupported("a package cannot carry them, so list each under the packages of the service or app"),
})
export type PackageSpec = typeof PackageSpec.Type

const decode = decoder(PackageSpec)

/** Reads an `ipk.toml`, or throws all of its faults. */
export function parsePackageSpec(source: Source): PackageSpec {
  const { file, text } = source
  if (text.length > MAX_SPEC_CHARS) throw new Faulty({ file, message: "is over the limit of 64 KiB" })
  const found: { offset: number; message: string }[] = []
  const report: Report = (offset, message) => void found.push({ offset, message })
  for (const tree of parseToml(text, report)) {
    const transcript = new Transcript(tree, SchemaAST.toEncoded(PackageSpec.ast), report)
    const decoded = decode(transcript.value)
    if (Result.isFailure(decoded)) for (const problem of decoded.failure) transcript.blame(problem)
    else if (found.length === 0) return decoded.success
  }
  throw new Faulty(...placedFaults(text, found, placeFinder(source)))
}
