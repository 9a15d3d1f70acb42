import { execFile } from "node:child_process"
import { appendFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { promisify } from "node:util"
import { startDev } from "../test/support/rune.ts"
import { until } from "../test/support/until.ts"
import { freePort } from "../test/support/web.ts"
import { median, percentile, report, spread } from "./figures.ts"

const SERVICES = 10
const LINES_EACH = 1_000_000
const NEEDLE = "connection reset"
const NEEDLE_EVERY = 100_000
const RUNS = 3

function writeText(path: string): void {
  for (let start = 0; start < LINES_EACH; start += 10_000) {
    const lines = Array.from({ length: 10_000 }, (_, offset) => {
      const at = start + offset
      const outcome = at % NEEDLE_EVERY === 0 ? `error msg="${NEEDLE}"` : 'info msg="request completed"'
      return `level=${outcome} method=GET path=/api/orders/${(at * 7919) % 999_983} status=200 ms=${at % 977} client=${at}\n`
    })
    appendFileSync(path, lines.join(""))
  }
}

async function timesOf(act: () => Promise<number>, wanted: number): Promise<number[]> {
  const times = []
  for (let run = 0; run < RUNS; run++) {
    const start = performance.now()
    const found = await act()
    times.push(performance.now() - start)
    if (found !== wanted) throw new Error(`Found ${found} lines, not ${wanted}.`)
  }
  return times
}

/** How long the node takes over a trivial call while it does the work. */
async function delaysDuring(server: string, work: () => Promise<unknown>): Promise<string> {
  let isOver = false
  const working = work().finally(() => (isOver = true))
  const delays = []
  while (!isOver) {
    const start = performance.now()
    await (await fetch(`${server}/healthz`)).text()
    delays.push(performance.now() - start)
    await sleep(20)
  }
  await working
  return `p50 ${median(delays).toFixed(1)} ms, p99 ${percentile(delays, 0.99).toFixed(1)} ms`
}

export async function logs(): Promise<void> {
  console.log(`logs: ${SERVICES} processes write ${LINES_EACH.toLocaleString("en-US")} lines each on one node`)
  const [dev, metricsAt] = [await startDev(), `127.0.0.1:${await freePort()}`]
  try {
    await dev.node.stop()
    await dev.node.start(["--config", dev.write("runefile.yaml", `telemetry: {metrics_addr: "${metricsAt}"}`)])
    const [client, text] = [await dev.client(), join(dev.home, "text")]
    writeText(text)
    const stored = async () => {
      await sleep(100)
      const metrics = await (await fetch(`http://${metricsAt}/metrics`)).text()
      return Number(/^runelog_logs_lines_total\{outcome="stored"\} (\d+)/m.exec(metrics)?.[1])
    }
    const process = { command: "sh", args: ["-c", `cat ${text}; exec sleep 600`] }
    const start = performance.now()
    const whileIngesting = await delaysDuring(client.server, async () => {
      await client.cast({ services: Array.from({ length: SERVICES }, (_, at) => ({ name: `app${at}`, process })) })
      await until("every line is stored", async () => (await stored()) === SERVICES * LINES_EACH, 150_000)
    })
    const rate = (SERVICES * LINES_EACH) / ((performance.now() - start) / 1000)
    report("ingest, from the cast to the last line", `${Math.round(rate).toLocaleString("en-US")} lines/s`)
    report("another call meanwhile", whileIngesting)

    const search = (selector: string) => async () =>
      (await client.observe.search({ query: `${selector} |= "${NEEDLE}"`, limit: 1_000 })).items.length
    const grep = async () =>
      (await promisify(execFile)("grep", ["-F", NEEDLE, ...Array(SERVICES).fill(text)])).stdout.split("\n").length - 1
    const each = LINES_EACH / NEEDLE_EVERY
    report("grep -F over all of the text", spread(await timesOf(grep, SERVICES * each), "ms"))
    const searchAll = search('{namespace="default"}')
    report("search whose labels select all of it", spread(await timesOf(searchAll, SERVICES * each), "ms"))
    report("search whose labels select one service", spread(await timesOf(search('{service="app0"}'), each), "ms"))
    report("another call during a search of all", await delaysDuring(client.server, searchAll))
  } finally {
    await dev.destroy()
  }
}
