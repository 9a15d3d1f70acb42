import { execFile } from "node:child_process"
import { chown } from "node:fs/promises"
import { promisify } from "node:util"

/** Neither Debian nor systemd gives it out. Workloads may run as `nobody`, and could then signal the process. */
const EDGE_ID = 65_533

const SETPRIV = "/usr/bin/setpriv"
const TERMS = [
  `--reuid=${EDGE_ID}`,
  `--regid=${EDGE_ID}`,
  "--clear-groups",
  "--no-new-privs",
  ...["--bounding-set", "--inh-caps", "--ambient-caps"].map((set) => `${set}=-all,+net_bind_service`),
]

/**
 * What to put before a command so that it keeps nothing of root's but the right to open low ports, and the folder.
 * It is nothing where that user cannot run the program, as with a Node that is installed in root's home.
 */
export async function demotionIn(folder: string, program: string, warn: (message: string) => void): Promise<string[]> {
  if (process.platform !== "linux" || process.getuid?.() !== 0) return []
  try {
    await promisify(execFile)(SETPRIV, [...TERMS, "test", "-x", process.execPath, "-a", "-r", program])
    await chown(folder, EDGE_ID, EDGE_ID)
    return [SETPRIV, ...TERMS]
  } catch {
    warn(
      `The edge process runs as root. To avoid that, install ${SETPRIV}, and Node and rune where all users can read them.`,
    )
    return []
  }
}
