import { mkdir, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { jsonSchemaOf, SCHEMA_NAMES, type SchemaName } from "../../formats/json-schema.ts"
import { print, printData } from "../output.ts"

export async function schema(name: SchemaName | undefined, { dir }: { readonly dir?: string }): Promise<void> {
  if (dir === undefined) return printData(jsonSchemaOf(name ?? "cast"), "json")
  await mkdir(dir, { recursive: true })
  for (const one of name ? [name] : SCHEMA_NAMES) {
    const file = join(dir, `${one}.json`)
    await writeFile(file, `${JSON.stringify(jsonSchemaOf(one))}\n`)
    print(file)
  }
}
