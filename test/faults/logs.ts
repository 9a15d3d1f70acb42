// Runs on the clients' host: prints, as JSON, the log that all the servers have once they are level.
import { deepStrictEqual } from "node:assert"
import { directTo } from "../support/direct.ts"
import { until } from "../support/until.ts"

const [config, ...urls] = process.argv.slice(2)
const servers = await Promise.all(urls.map((url) => directTo(url, config)))

const [log, ...others] = await until(
  "the servers have logs of one length",
  async () => {
    // A read with quorum brings a server up to date.
    const reads = await Promise.all(servers.map(({ call }) => call("/v1/namespaces/default")))
    const logs = await Promise.all(servers.map((server) => server.log()))
    return reads.every(({ status }) => status === 200) && logs.every(({ length }) => length === logs[0].length) && logs
  },
  180_000,
)
for (const other of others) for (const [at, entry] of log.entries()) deepStrictEqual(other[at], entry)
process.stdout.write(JSON.stringify(log))
