// A deploy script: it applies two services, follows their rollout, and fails if that does.
// It finds the cluster as the CLI does, so `rune dev` or RUNE_TOKEN is enough.
//   npx tsx deploy.ts VERSION
import { connect, type SpecOf, type ViewOf } from "runelog"

const version = process.argv[2] ?? "1"
const names = ["mailer", "indexer"]

const specOf = (name: string): SpecOf<"services"> => ({
  name,
  env: { VERSION: version },
  process: { command: process.execPath, args: ["-e", "setInterval(() => {}, 60_000)"] },
})

const rune = await connect()

// Concurrent calls share one request. Each takes effect once, even if it is retried on another server.
const applied = await Promise.all(names.map((name) => rune.apply("services", specOf(name))))

async function isRolledOut(): Promise<boolean> {
  const services: ViewOf<"services">[] = await Promise.all(names.map((name) => rune.get("services", name)))
  const failed = services.find(({ status }) => status === "Failed")
  if (failed) throw new Error(`${failed.name} failed: ${failed.statusMessage}`)
  return services.every(({ status }) => status === "Running")
}

async function awaitRollout(from: number): Promise<void> {
  if (await isRolledOut()) return
  const changes = rune.watch({ from, namespace: rune.namespace, signal: AbortSignal.timeout(60_000) })
  for await (const _ of changes) if (await isRolledOut()) return
  throw new Error("The rollout took more than a minute.")
}

await awaitRollout(Math.max(...applied.map(({ index }) => index)))
console.log(`Version ${version} of ${names.join(" and ")} is running.`)
rune.close()
