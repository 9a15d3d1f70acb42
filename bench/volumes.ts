import { execFile } from "node:child_process"
import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { TestCluster } from "../test/support/cluster.ts"
import { removeDir } from "../test/support/rune.ts"
import { median, report, spread } from "./figures.ts"

const RUNS = 3
const [LARGE_FILES, LARGE_MIB] = [12, 16]
const [SMALL_FILES, SMALL_KIB] = [2_048, 32]
const MIB = LARGE_FILES * LARGE_MIB + (SMALL_FILES * SMALL_KIB) / 1024

const shell = (script: string, ...args: string[]) => promisify(execFile)("sh", ["-ec", script, "sh", ...args])

/** A volume goes back and forth between two nodes of one machine, over NATS and TLS. Both sides end with a sync. */
export async function volumes(): Promise<void> {
  console.log(`A volume of ${MIB} MiB in ${LARGE_FILES + SMALL_FILES} files, between a server and an agent`)
  const cluster = new TestCluster()
  try {
    await cluster.add("server", "s1", { address: "127.0.82.1" })
    await cluster.add("agent", "a1", { address: "127.0.82.2" })
    const mount = { name: "data", mountPath: join(cluster.home, "mounted"), claimTemplate: { size: "1Gi" } }
    const service = { name: "keeper", process: { command: "sleep", args: ["900"] }, volumes: [mount] }
    await cluster.must("cast", cluster.write("keeper.yaml", JSON.stringify({ service })))
    const volume = () => cluster.json("get", "volume", "data-keeper-0")
    const fill = (bytes: number, size: string, prefix: string): string =>
      `head -c ${bytes} /dev/urandom | split -a 3 -b ${size} - "$1/${prefix}"`
    const [large, small] = [LARGE_FILES * LARGE_MIB * 2 ** 20, SMALL_FILES * SMALL_KIB * 1024]
    await shell(
      `${fill(large, `${LARGE_MIB}M`, "l")}; ${fill(small, `${SMALL_KIB}K`, "s")}; sync -f "$1"`,
      (await volume()).path,
    )

    const [piped, copied, verified, down]: number[][] = [[], [], [], []]
    const rateOver = (ms: number): number => (1000 * MIB) / ms
    for (let run = 0; run < RUNS; run++) {
      const scratch = join(cluster.home, "piped")
      const { path } = await volume()
      mkdirSync(scratch)
      const startedAt = performance.now()
      await shell('tar -C "$1" -cf - . | tar -C "$2" -xpf -; sync -f "$2"', path, scratch)
      piped.push(rateOver(performance.now() - startedAt))
      removeDir(scratch)

      await cluster.must("volume", "move", "data-keeper-0")
      const at = Object.fromEntries(
        (await volume()).move.steps.map(({ stage, startedAt }) => [stage, Date.parse(startedAt)]),
      )
      copied.push(rateOver(at.verify - at.copy))
      verified.push(rateOver(at.start - at.verify))
      down.push(at.remove - at.stop)
    }
    report("tar through a pipe", spread(piped, "MiB/s"))
    report("a move's copy", spread(copied, "MiB/s"), `${(median(copied) / median(piped)).toFixed(2)} times tar`)
    report("a move's verification, on both nodes", spread(verified, "MiB/s"))
    report("stop to ready on the other node", spread(down, "ms"))
  } finally {
    await cluster.destroy()
  }
}
