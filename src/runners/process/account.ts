import { launchFailed } from "../faults.ts"
import { runTool } from "./tools.ts"

export interface Account {
  readonly uid: number
  readonly gid: number
  /** It is in the user database, and so may have further groups. */
  readonly isListed: boolean
  readonly env: Readonly<Record<string, string>>
}

/** The entry's fields. A number needs no entry. */
async function lookUp(database: "passwd" | "group", name: string): Promise<string[]> {
  const entry = await runTool("getent", [database, name]).catch(() => "")
  if (entry !== "") return entry.trim().split(":")
  if (/^\d{1,9}$/.test(name)) return ["", "", name, name]
  throw launchFailed(`The node has no ${database === "passwd" ? "user" : "group"} "${name}".`)
}

export async function accountOf(user = String(process.getuid?.()), group?: string): Promise<Account> {
  const [name = "", , uid = "", ownGid, , home = "/"] = await lookUp("passwd", user)
  const gid = group === undefined ? ownGid : (await lookUp("group", group))[2]
  const env = { HOME: home, USER: name || uid, LOGNAME: name || uid }
  return { uid: Number(uid), gid: Number(gid), isListed: name !== "", env }
}
