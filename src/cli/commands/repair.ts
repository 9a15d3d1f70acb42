import { existsSync } from "node:fs"
import { join } from "node:path"
import type { Finding } from "../../client/index.ts"
import { ADMIN_CONFIG_FILE } from "../../contract/locations.ts"
import { examineHost } from "../../node/doctor.ts"
import * as offline from "../../node/recover.ts"
import { recoverToken as requestToken } from "../../node/recover-token.ts"
import { type RestoreOptions, restore as restoreBackup } from "../../node/restore.ts"
import { runOnHost } from "../../node/runtime.ts"
import { asFailure, Failure } from "../failure.ts"
import { counted, type Format, note, print, printData } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { checkedFlags } from "./node.ts"

interface InDataDir {
  readonly dataDir: string
}

const afterNewEpoch = (dataDir: string): string =>
  `Start it with \`rune server --data-dir ${dataDir}\`, join new servers, then run \`rune cluster confirm\`.`

export async function restore(file: string, flags: Omit<RestoreOptions, "file">): Promise<void> {
  checkedFlags(flags)
  const index = await runOnHost(restoreBackup({ ...flags, file }))
  print(`The cluster is restored as of index ${index}.`)
  note(afterNewEpoch(flags.dataDir))
}

export async function recover({ dataDir, advertise }: InDataDir & { readonly advertise?: string }): Promise<void> {
  const index = await runOnHost(offline.recover(dataDir, advertise))
  print(`The cluster is recovered as of index ${index}, with this server alone.`)
  note(afterNewEpoch(dataDir))
  note("Keep the other old servers off: a majority of them would carry on as a second cluster.")
}

export async function rejoin({ dataDir }: InDataDir): Promise<void> {
  await runOnHost(offline.rejoin(dataDir))
  print("The old log is set aside. Start the server: it fetches the log, and then votes again.")
}

export async function recoverToken({ dataDir }: InDataDir): Promise<void> {
  print(await runOnHost(requestToken(dataDir)))
  note(`Use it as RUNE_TOKEN. ${join(dataDir, ADMIN_CONFIG_FILE)} has it too.`)
}

async function examineCluster(options: SessionOptions, dataDir: string | undefined): Promise<readonly Finding[]> {
  const own = dataDir && join(dataDir, ADMIN_CONFIG_FILE)
  const config = options.config ?? (own && existsSync(own) ? own : undefined)
  const client = await clientFor({ ...options, config }).catch(asFailure)
  const unchecked = (level: Finding["level"], { message }: Failure): Finding[] => [
    { subject: "cluster", level, message: "It was not checked.", remedy: message },
  ]
  return client instanceof Failure
    ? unchecked("warning", client)
    : client.checkup().catch((error) => unchecked("problem", asFailure(error)))
}

export async function doctor(
  options: SessionOptions & Partial<InDataDir> & { readonly output: Format },
): Promise<void> {
  const findings = [
    ...(await runOnHost(examineHost(options.dataDir))),
    ...(await examineCluster(options, options.dataDir)),
  ]
  if (options.output !== "table") await printData(findings, options.output)
  else
    for (const { level, subject, message, remedy } of findings)
      print(`${level.padEnd(7)}  ${subject}: ${message}${remedy ? `\n         ${remedy}` : ""}`)
  const problems = findings.filter(({ level }) => level === "problem").length
  if (problems > 0) throw new Failure(`Found ${counted(problems, "problem")}.`)
}
