import { availableParallelism, cpus } from "node:os"
import { KERNEL_NEEDS } from "../test/support/overlay.ts"
import { missing } from "../test/support/programs.ts"
import { casts } from "./casts.ts"
import { cli } from "./cli.ts"
import { commands, latency, reads, sdk, writes } from "./commands.ts"
import { dashboard } from "./dashboard.ts"
import { functions } from "./functions.ts"
import { growth, placement } from "./growth.ts"
import { history, replay } from "./history.ts"
import { ingress } from "./ingress.ts"
import { isolate } from "./isolate.ts"
import { jobs } from "./jobs.ts"
import { logs } from "./logs.ts"
import { endpointChanges, throughput } from "./network.ts"
import { elections, outage, restart } from "./outages.ts"
import { packages } from "./packages.ts"
import { stacks } from "./stacks.ts"
import { fifty, starts } from "./starts.ts"
import { volumes } from "./volumes.ts"

/** Peers run only in a network namespace, which takes root. One that is not installed is left out of its row. */
const WITH_PEERS = ["root", "ip", "nats-server", "wrk"]

const BENCHMARKS = {
  commands: { run: commands, needs: ["nats-server", "wrk"] },
  writes: { run: writes, needs: WITH_PEERS },
  sdk: { run: sdk, needs: WITH_PEERS },
  latency: { run: latency, needs: WITH_PEERS },
  reads: { run: reads, needs: WITH_PEERS },
  outage: { run: outage, needs: WITH_PEERS },
  elections: { run: elections, needs: ["nats-server", "wrk"] },
  restart: { run: restart, needs: WITH_PEERS },
  starts: { run: starts, needs: [...WITH_PEERS, "dockerd", "busybox"] },
  fifty: { run: fifty, needs: [...WITH_PEERS, "dockerd", "busybox"] },
  ingress: { run: ingress, needs: ["caddy", "nginx", "wrk"] },
  placement: { run: placement, needs: ["nats-server"] },
  growth: { run: growth, needs: ["nats-server"] },
  replay: { run: replay, needs: ["nats-server", "wrk"] },
  cli: { run: cli, needs: WITH_PEERS },
  volumes: { run: volumes, needs: ["root", "nats-server"] },
  packages: { run: packages, needs: ["root", "nats-server", "curl"] },
  jobs: { run: jobs, needs: ["root", "nats-server", "dockerd", "busybox", "ip"] },
  casts: { run: casts, needs: [] },
  vip: { run: throughput, needs: [...KERNEL_NEEDS, "curl", "iperf3", "wrk"] },
  endpoints: { run: endpointChanges, needs: ["root", "ip", "nft", "conntrack"] },
  functions: { run: functions, needs: ["root", "nats-server", "dockerd", "busybox", "ip"] },
  logs: { run: logs, needs: [] },
  stacks: { run: stacks, needs: ["tofu"] },
  history: { run: history, needs: [] },
  dashboard: { run: dashboard, needs: ["chromium"] },
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS)
if (!names.every((name) => name in BENCHMARKS)) {
  console.error(`Usage: npm run bench -- [${Object.keys(BENCHMARKS).join("|")}]...`)
  process.exit(2)
}

isolate()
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
