import { once } from "node:events"
import { mkdir, mkdtemp, rm } from "node:fs/promises"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Worker } from "node:worker_threads"
import { build } from "esbuild"

export const ROOT = fileURLToPath(new URL("../..", import.meta.url))

/** Inside node_modules, so that the bundle finds the packages. */
const CACHE = join(ROOT, "node_modules/.cache")

export function* seedsFrom(first, isWanted) {
  for (let seed = first; isWanted(seed); seed++) yield seed
}

/** Runs seeds on a bundle of the simulator until one fails, and returns the failed run with the lowest seed. */
export async function sweep(seeds, { workers = 1, plugins = [], onRun = () => {} }) {
  await mkdir(CACHE, { recursive: true })
  const folder = await mkdtemp(join(CACHE, "sim-"))
  const outfile = join(folder, "worker.mjs")
  const failed = []

  async function work() {
    const worker = new Worker(outfile, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 192 } })
    try {
      for (let next = seeds.next(); !next.done && failed.length === 0; next = seeds.next()) {
        worker.postMessage(next.value)
        const [run] = await once(worker, "message").catch((cause) => {
          throw new Error(`The worker died on seed ${next.value}.`, { cause })
        })
        onRun(run)
        if (run.failure) failed.push(run)
      }
    } finally {
      await worker.terminate()
    }
  }

  try {
    const entryPoints = [join(ROOT, "test/sim/worker.ts")]
    const options = { bundle: true, format: "esm", platform: "node", packages: "external", logLevel: "silent" }
    await build({ ...options, entryPoints, outfile, plugins })
    await Promise.all(Array.from({ length: workers }, work))
    return failed.sort((a, b) => a.seed - b.seed)[0]
  } finally {
    await rm(folder, { recursive: true })
  }
}
