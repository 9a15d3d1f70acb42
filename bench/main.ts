import { availableParallelism, cpus } from "node:os"
import { missing } from "../test/support/programs.ts"
import { commands } from "./commands.ts"
import { history } from "./history.ts"
import { starts } from "./starts.ts"
import { volumes } from "./volumes.ts"

const BENCHMARKS = {
  commands: { run: commands, needs: ["nats-server"] },
  starts: { run: starts, needs: ["root", "nats-server", "dockerd", "busybox", "ip"] },
  volumes: { run: volumes, needs: ["root", "nats-server"] },
  history: { run: history, needs: [] },
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS)
if (!names.every((name) => name in BENCHMARKS)) {
  console.error(`Usage: npm run bench -- [${Object.keys(BENCHMARKS).join("|")}]...`)
  process.exit(2)
}

console.log(
  `Node ${process.version} on ${availableParallelism()} cores of ${cpus()[0]?.model}. Medians, with the range of the runs.`,
)
for (const name of names) {
  const { run, needs } = BENCHMARKS[name]
  const remedy = missing(needs)
  if (remedy) console.log(`${name}: not measured, since it ${remedy}`)
  else await run()
}
process.exit()
