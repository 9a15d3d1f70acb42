import { writeFile } from "node:fs/promises"
import { basename } from "node:path"
import { Faulty } from "../../formats/fault.ts"
import { digestOf, packed } from "../../formats/runeset/archive.ts"
import { manifestIn } from "../../formats/runeset/layout.ts"
import { Root } from "../../formats/runeset/root.ts"
import { refuseFaults } from "../cast.ts"
import { print } from "../output.ts"

export async function pack(
  directory: string,
  options: { readonly output?: string; readonly sha256?: boolean },
): Promise<void> {
  try {
    const root = new Root(directory)
    const { name, version } = manifestIn(root)
    const bytes = await packed(root)
    const file = options.output ?? `${version ? `${name}-${version.replace(/[^\w.+-]/g, "_")}` : name}.runeset.tgz`
    await writeFile(file, bytes)
    print(file)
    if (!options.sha256) return
    const line = `${digestOf(bytes).replace("sha256:", "")}  ${basename(file)}`
    await writeFile(`${file}.sha256`, `${line}\n`)
    print(line)
  } catch (error) {
    if (!(error instanceof Faulty)) throw error
    refuseFaults(error.faults)
  }
}
