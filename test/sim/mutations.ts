import { readFile } from "node:fs/promises"
import { availableParallelism } from "node:os"
import { join } from "node:path"
import pLimit from "p-limit"
import { BUGS } from "./bugs.ts"
import { ROOT, seedsFrom, sweep } from "./sweep.ts"
import { CRASH } from "./world.ts"

const MAX_SEEDS = 1_000

/** Gives the verdict on one bug, which exists only in a bundle. */
async function hunt({ file, right, wrong }) {
  const path = join(ROOT, file)
  const parts = (await readFile(path, "utf8")).split(right)
  if (parts.length !== 2) return { isCaught: false, how: `the patch fits ${file} ${parts.length - 1} times` }
  const patch = (loaded) => (loaded.path === path ? { contents: parts.join(wrong), loader: "ts" } : undefined)
  const plugins = [{ name: "bug", setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, patch) }]
  const failed = await sweep(
    seedsFrom(1, (seed) => seed <= MAX_SEEDS),
    { plugins },
  )
  if (!failed) return { isCaught: false, how: `${MAX_SEEDS} seeds passed` }
  const { seed, failure } = failed
  if (await sweep([seed].values(), {})) return { isCaught: false, how: `seed ${seed} fails without it too` }
  return { isCaught: failure.check !== CRASH, how: `seed ${seed}, ${failure.check}: ${failure.message}` }
}

const words = process.argv.slice(2).join(" ")
const chosen = BUGS.filter(({ name }) => name.includes(words))
const limit = pLimit(availableParallelism())
const verdicts = await Promise.all(
  chosen.map(async (bug) => {
    const { isCaught, how } = await limit(() => hunt(bug))
    console.log(`${isCaught ? "caught" : "MISSED"}  ${bug.name}\n        ${how}`)
    return isCaught
  }),
)
const caught = verdicts.filter(Boolean).length
console.log(`\n${caught} of ${chosen.length} bugs were caught.`)
if (caught === 0 || caught < chosen.length) process.exitCode = 1
