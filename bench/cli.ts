import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { RUNE } from "../test/support/rune.ts"
import { alternate, compare, median, millisecondsOf, report, rounded, verdict } from "./figures.ts"
import { serialText } from "./load.ts"
import { nomad } from "./systems/nomad.ts"
import { type Runelog, runelog } from "./systems/runelog.ts"
import { fill, withSystems } from "./systems/system.ts"

const RUNS = 21

export const cli = () =>
  withSystems([runelog, nomad], async ([ours, peer]) => {
    const { config, home } = (ours as Runelog).cluster
    const env = { PATH: process.env.PATH, HOME: home, RUNE_CLI_CONFIG: config, NOMAD_ADDR: peer?.servers[0].url }
    const timed = (expected: string, command: string, args: string[]) => () =>
      millisecondsOf(async () => {
        const { stdout } = await promisify(execFile)(command, args, { env })
        if (!stdout.includes(expected)) throw new Error(`${command} printed: ${stdout}`)
      })
    const [name, job] = [
      `service-${serialText(await fill(ours, 1))}`,
      peer && `service-${serialText(await fill(peer, 1))}`,
    ]
    const times = await alternate(RUNS, {
      "rune get service": timed(name, process.execPath, [RUNE, "get", "service", name]),
      "node -e 0": timed("", process.execPath, ["-e", "0"]),
      ...(peer && { "nomad job status": timed(job, "nomad", ["job", "status", job]) }),
    })
    compare("One command, as a whole process", "ms", times)
    const overMs = median(times["rune get service"]) - median(times["node -e 0"])
    report("over node -e 0", `${rounded(overMs)} ms`, verdict(overMs, { atMost: 60 }))
  })
