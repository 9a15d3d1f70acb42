import { Faulty } from "../../formats/fault.ts"
import { type BuildOptions, buildPackage } from "../../formats/package/build.ts"
import { refuseFaults } from "../cast.ts"
import { note, print } from "../output.ts"

type Options = Omit<BuildOptions, "compress"> & { readonly compress: "gzip" | "xz" | "none" }

export async function build(directory: string | undefined, options: Options): Promise<void> {
  const compress = options.compress === "none" ? "" : options.compress
  try {
    print(await buildPackage(directory ?? ".", { ...options, compress, warn: (text) => note(`Warning: ${text}`) }))
  } catch (error) {
    if (!(error instanceof Faulty)) throw error
    refuseFaults(error.faults)
  }
}
