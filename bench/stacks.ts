import { execFile } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { startDev } from "../test/support/rune.ts"
import { makeMirror, offline } from "../test/support/tofu.ts"
import { alternate, compare, millisecondsOf } from "./figures.ts"

const ROUNDS = 5
const RESOURCES = 20

const ROOT = `
resource "random_id" "each" {
  count       = ${RESOURCES}
  byte_length = 8
}
output "first" { value = random_id.each[0].hex }`

/** What admission, encryption, replication and the log add to the calls that a careful operator would make. */
export async function stacks(): Promise<void> {
  const dev = await startDev()
  try {
    const client = await dev.client()
    const mirror = join(dev.node.dataDir, "providers")
    makeMirror(mirror)
    const env = offline(mirror)
    let count = 0

    async function ours(): Promise<void> {
      const { index } = await client.apply("stacks", { name: `root-${count++}`, files: { "main.tf": ROOT } })
      for await (const { changes } of client.watch({ from: index, kinds: ["stacks"] })) {
        const stack = changes.at(-1)?.object as { status: string; statusMessage?: string }
        if (stack.status === "Failed") throw new Error(stack.statusMessage)
        if (stack.status === "Ready") return
      }
    }
    async function bare(): Promise<void> {
      const cwd = join(dev.home, `bare-${count++}`)
      mkdirSync(cwd)
      writeFileSync(join(cwd, "main.tf"), ROOT)
      for (const words of ["init", "plan -out=plan", "apply plan"])
        await promisify(execFile)("tofu", words.split(" "), { cwd, env })
    }
    await Promise.all([ours(), bare()])
    const samples = await alternate(ROUNDS, {
      Runelog: () => millisecondsOf(ours),
      "tofu init, plan, apply": () => millisecondsOf(bare),
    })
    compare(`A new root of ${RESOURCES} resources, until its outputs can be read`, "ms", samples)
    client.close()
  } finally {
    await dev.destroy()
  }
}
