import { availableParallelism } from "node:os"
import { Command, InvalidArgumentError, Option } from "commander"
import { RARE_PATHS } from "./simulate.ts"
import { seedsFrom, sweep } from "./sweep.ts"

/** With this many seeds, a rare path that never ran is no longer bad luck. */
const SEEDS_FOR_COVERAGE = 500

function positive(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 up.")
  return Number(text)
}

const numeric = (flags, description) => new Option(flags, description).argParser(positive)

const options = new Command("npm run sim --")
  .addOption(numeric("--seed <S>", "replay one seed, and print what happens").conflicts(["seeds", "seconds", "from"]))
  .addOption(numeric("--seeds <N>", "run this many seeds").default(SEEDS_FOR_COVERAGE).conflicts("seconds"))
  .addOption(numeric("--seconds <N>", "run seeds for this long"))
  .addOption(numeric("--from <S>", "the first seed").default(1))
  .addOption(numeric("--workers <N>", "threads to use").default(availableParallelism()))
  .parse()
  .opts()

function replay(seed) {
  const onRun = ({ notes, trace }) =>
    console.log(`${notes.join("\n")}\n\nSeed ${seed} has the trace ${trace.toString(16)}.`)
  return sweep([seed].values(), { onRun })
}

async function explore({ from, seeds, seconds, workers }) {
  const startedAt = performance.now()
  const elapsed = () => (performance.now() - startedAt) / 1000
  const counts = new Map(RARE_PATHS.map((path) => [path, 0]))
  let [runs, simulatedMs] = [0, 0]
  const onRun = (run) => {
    runs += 1
    simulatedMs += run.simulatedMs
    for (const path in run.counts) counts.set(path, counts.get(path) + run.counts[path])
  }
  const isWanted = (seed) => (seconds ? elapsed() < seconds : seed < from + seeds)
  const failed = await sweep(seedsFrom(from, isWanted), { workers, onRun })
  if (failed) return failed

  for (const [path, count] of counts) console.log(`${String(count).padStart(8)}  ${path}`)
  const pace = `${Math.round((elapsed() * 1000) / runs)} ms each, ${Math.round(simulatedMs / 60_000)} simulated minutes`
  console.log(`\n${runs} seeds passed in ${elapsed().toFixed(1)} s (${pace}).`)
  const untaken = RARE_PATHS.filter((path) => counts.get(path) === 0)
  if (runs >= SEEDS_FOR_COVERAGE && untaken.length > 0) {
    console.error(`These paths never ran: ${untaken.join(", ")}.`)
    process.exitCode = 1
  }
  return undefined
}

const failed = await (options.seed ? replay(options.seed) : explore(options))
if (failed) {
  const { seed, failure } = failed
  console.error(`Seed ${seed} failed at ${failure.at / 1000} s. ${failure.check}: ${failure.message}`)
  console.error(`Replay it with: npm run sim -- --seed ${seed}`)
  process.exitCode = 1
}
