import { composeFormat } from "../../formats/compose/format.ts"
import type { Inputs } from "../../formats/format.ts"
import { byPlural, compiled } from "../cast.ts"
import { type Format, note, printData } from "../output.ts"

export async function importCompose(
  paths: readonly string[],
  flags: Inputs & { readonly output: Format },
): Promise<void> {
  const { resources } = await compiled(paths, flags, composeFormat)
  const placed = resources.map((one) => ({ ...one, spec: { ...one.spec, namespace: flags.namespace } }))
  if (resources.some(({ kind }) => kind === "secret")) note("The output holds the values of secrets, in base64.")
  await printData(
    Object.fromEntries(Object.entries(byPlural(placed)).filter(([, specs]) => specs.length > 0)),
    flags.output,
  )
}
