// Takes {host, address} or {host, resolver} as JSON, and sends requests until its input ends. With a resolver, each
// request looks the host up anew. For each line of input it prints the counts so far.
import { Resolver } from "node:dns/promises"
import { once } from "node:events"
import { get } from "node:http"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"

const LIFETIME_MS = 15 * 60_000
const PATIENCE_MS = 20_000
const PAUSE_MS = 10

const counts = { served: 0, failures: [] }
const { host, address, resolver: server } = JSON.parse(process.argv[2])
const resolver = new Resolver({ timeout: PATIENCE_MS, tries: 1 })
if (server) resolver.setServers([server])

async function request() {
  const [target] = address ? [address] : await resolver.resolve4(host)
  const options = { host: target, headers: { host }, agent: false, signal: AbortSignal.timeout(PATIENCE_MS) }
  const [response] = await once(get(options), "response")
  const body = await text(response)
  if (response.statusCode !== 200 || !body.startsWith("web-")) throw new Error(`${response.statusCode} ${body}`)
}

async function visit() {
  for (const end = Date.now() + LIFETIME_MS; Date.now() < end; await sleep(PAUSE_MS))
    await request().then(
      () => counts.served++,
      (error) => counts.failures.push(`${new Date().toISOString()} ${error.message}`),
    )
}

createInterface({ input: process.stdin })
  .on("line", () => console.log(JSON.stringify(counts)))
  .on("close", () => process.exit())
await Promise.all([visit(), visit()])
