import type { Format } from "../format.ts"
import { isCompose } from "./discover.ts"

/** The first path decides, since an override file may have very little in it. */
export const composeFormat: Format = {
  claims: ([first = ""]) => isCompose(first),
  compile: async (paths, inputs) => (await import("./read.ts")).compileCompose(paths, inputs),
}
