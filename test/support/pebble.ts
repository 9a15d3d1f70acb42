import { spawn } from "node:child_process"
import { createSocket } from "node:dgram"
import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import packet from "dns-packet"
import { removeDir, scratchDir } from "./rune.ts"
import { until } from "./until.ts"
import { certificateFor, freePort, visit } from "./web.ts"

/** A real ACME authority. It looks for challenges on `httpPort` of the loopback address that `addressOf` gives a host. */
export async function startPebble({ httpPort, lifetimeSeconds, addressOf }) {
  const folder = scratchDir()
  const own = certificateFor(["127.0.0.1"])
  const [port, management] = [await freePort(), await freePort()]
  const resolver = createSocket("udp4").on("message", (message, from) => {
    const { id, questions } = packet.decode(message)
    const answers = questions
      .filter(({ type }) => type === "A")
      .map(({ name }) => ({ type: "A", name, data: addressOf(name) }))
    resolver.send(
      packet.encode({ id, type: "response", flags: packet.RECURSION_AVAILABLE, questions, answers }),
      from.port,
      from.address,
    )
  })
  await once(resolver.bind(0, "127.0.0.1"), "listening")
  const pebble = {
    ...{ listenAddress: `127.0.0.1:${port}`, managementListenAddress: `127.0.0.1:${management}` },
    ...{
      certificate: "tls.crt",
      privateKey: "tls.key",
      httpPort,
      tlsPort: httpPort,
      certificateValidityPeriod: lifetimeSeconds,
    },
  }
  for (const [name, text] of Object.entries({ ...own, config: JSON.stringify({ pebble }) }))
    writeFileSync(join(folder, name), text)
  const child = spawn("pebble", ["-config", "config", "-dnsserver", `127.0.0.1:${resolver.address().port}`], {
    cwd: folder,
    env: { PATH: process.env.PATH, PEBBLE_VA_NOSLEEP: "1", PEBBLE_AUTHZREUSE: "0", PEBBLE_WFE_NONCEREJECT: "0" },
    stdio: "ignore",
  })
  const stop = () => {
    child.kill("SIGKILL")
    resolver.close()
    removeDir(folder)
  }
  const root = () => visit(management, "127.0.0.1", "/roots/0", { tls: { ca: own["tls.crt"], servername: "" } })
  const { text: ca } = await until("pebble listens", root).catch((error) => {
    stop()
    throw error
  })
  return { ca, stop, directory: `https://127.0.0.1:${port}/dir`, env: { NODE_EXTRA_CA_CERTS: join(folder, "tls.crt") } }
}
