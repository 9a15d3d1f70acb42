import { execFile, spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { TestCluster } from "../test/support/cluster.ts"
import { writeIpk } from "../test/support/packages.ts"
import { compare, median, millisecondsOf, percentile, report, rounded, verdict } from "./figures.ts"

const RUNS = 2
const MEGABYTES = 200
const QUIET_MS = 3_000

const FILE_SERVER = `require("node:http")
  .createServer((_, response) => require("node:fs").createReadStream(process.argv[1]).pipe(response))
  .listen(0, "127.0.0.1", function () { console.log(String(this.address().port)) })`

const rateOver = (ms: number): number => (1000 * MEGABYTES) / ms

/** From a Node server to curl, and onto the disk. */
async function copyOverHttp(file: string): Promise<number> {
  const server = spawn(process.execPath, ["-e", FILE_SERVER, file])
  try {
    const url = `http://127.0.0.1:${Number((await once(server.stdout, "data"))[0])}`
    const script = 'curl -sS --noproxy "*" -o "$2" "$1"; sync "$2"'
    return await millisecondsOf(() => promisify(execFile)("sh", ["-ec", script, "sh", url, `${file}.copy`]))
  } finally {
    server.kill()
    rmSync(`${file}.copy`, { force: true })
  }
}

/** A push puts three synced copies on one machine's disk, and reads one back. A fetch is verified and unpacked. */
export async function packages(): Promise<void> {
  const cluster = new TestCluster()
  try {
    await cluster.addServers([1, 2, 3].map((at) => ({ address: `127.0.98.${at}` })))
    await cluster.add("agent", "a1", { address: "127.0.98.4", args: ["--label", "mounts=yes"] })
    const client = await cluster.client()
    const fresh = (name: string): string =>
      writeIpk(cluster.home, [{ path: "noise", text: randomBytes(MEGABYTES * 1e6) }], { name })

    const [copied, pushed, fetched]: number[][] = [[], [], []]
    for (let run = 0; run < RUNS; run++) {
      const [name, file] = [`large${run}`, fresh(`large${run}`)]
      copied.push(rateOver(await copyOverHttp(file)))
      pushed.push(rateOver(await millisecondsOf(() => cluster.must("pkg", "push", file))))
      const service = {
        name,
        process: { command: "sleep", args: ["900"] },
        packages: [{ name, mountPath: join(cluster.home, "mounted") }],
        affinity: { required: ["mounts=yes"] },
      }
      await cluster.must("cast", cluster.write("user.yaml", JSON.stringify({ service })))
      const [{ timeline }] = await client.list("instances", { service: name })
      fetched.push(rateOver(timeline.find(({ stage }) => stage === "pull").durationMs))
      rmSync(file)
    }
    const title = `A package of ${MEGABYTES} MB`
    compare(`${title}, pushed to three servers`, "MB/s", { "rune pkg push": pushed, "a plain HTTP copy": copied })
    compare(`${title}, fetched by an agent`, "MB/s", {
      "until it can be mounted": fetched,
      "a plain HTTP copy": copied,
    })

    let serial = 0
    async function writesDuring(work: Promise<unknown>): Promise<number[]> {
      const latenciesMs: number[] = []
      let isOver = false
      const done = work.finally(() => {
        isOver = true
      })
      const write = () => client.cast({ configmaps: [{ name: "ordinary", data: { serial: `${serial++}` } }] })
      while (!isOver) latenciesMs.push(await millisecondsOf(write))
      await done
      return latenciesMs
    }
    const quietly = (): Promise<number[]> => writesDuring(new Promise((resolve) => setTimeout(resolve, QUIET_MS)))
    const file = fresh("paced")
    await quietly()
    const before = await quietly()
    const startedAt = performance.now()
    const during = await writesDuring(cluster.must("pkg", "push", file))
    const pushMs = performance.now() - startedAt
    const quiet = before.concat(await quietly())

    console.log(`One write after another, during a push that gives way to them, at ${rounded(rateOver(pushMs))} MB/s`)
    const mean = (values: number[]): number => values.reduce((sum, value) => sum + value) / values.length
    const figures = { median, mean, "99th percentile": (values: number[]) => percentile(values, 0.99) }
    for (const [name, of] of Object.entries(figures)) {
      const [alone, beside] = [of(quiet), of(during)]
      const times = `${rounded(beside)} ms against ${rounded(alone)} ms alone`
      report(name, times, `ratio ${rounded(beside / alone)}`, verdict(beside / alone, { atMost: 2 }))
    }
  } finally {
    await cluster.destroy()
  }
}
