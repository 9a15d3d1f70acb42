import { closeForwarding } from "./devices.ts"
import { BRIDGE, TABLE, TUNNEL } from "./names.ts"
import { listByIp, run, runBatch } from "./programs.ts"

/** Takes away all that kernel mode has made. The devices go first, so that no traffic outlasts its policy. */
export async function leaveHost(): Promise<void> {
  const devices = (await listByIp<{ readonly ifname: string }>("link")).map(({ ifname }) => ifname)
  await runBatch(
    "ip",
    [TUNNEL, BRIDGE].filter((name) => devices.includes(name)).map((name) => `link del ${name}`),
  )
  await closeForwarding()
  await run("nft", ["--file", "-"], `add table ${TABLE}\ndelete table ${TABLE}\n`)
}
