import { closeForwarding } from "./devices.ts"
import { BRIDGE, PORT_TABLE, TABLE, TUNNEL } from "./names.ts"
import { listByIp, run, runBatch } from "./programs.ts"
import { clearing } from "./table.ts"

/** Takes away all that kernel mode has made. The devices go first, so that no traffic outlasts its policy. */
export async function leaveHost(): Promise<void> {
  const devices = (await listByIp<{ readonly ifname: string }>("link")).map(({ ifname }) => ifname)
  await runBatch(
    "ip",
    [TUNNEL, BRIDGE].filter((name) => devices.includes(name)).map((name) => `link del ${name}`),
  )
  await closeForwarding()
  await run("nft", ["--file", "-"], `${clearing(TABLE)}\n${clearing(PORT_TABLE)}\n`)
}
