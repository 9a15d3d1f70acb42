import { existsSync } from "node:fs"
import { mkdir, realpath, stat } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import { ALLOWLIST_KEY } from "../../../domain/volume/class-model.ts"
import type { Copy } from "../../../domain/volume/model.ts"
import { isWithin } from "../../../domain/volume/mount-spec.ts"
import { launchFailed } from "../faults.ts"
import { pack } from "./archive.ts"
import type { Driver, Source } from "./driver.ts"

/** Where a path leads, or would if its missing end were made. */
const destinationOf = async (path: string): Promise<string> =>
  existsSync(path) ? realpath(path) : join(await destinationOf(dirname(path)), basename(path))

/** Paths that the node's operator keeps. They are checked each time that they are used, with their links followed. */
export function localHostDriver(allowlist: () => readonly string[] | undefined): Driver {
  async function allowed({ driverParameters: { hostPath = "" } }: Copy): Promise<string> {
    const path = await destinationOf(hostPath)
    const roots = await Promise.all((allowlist() ?? ["/"]).map(destinationOf))
    if (roots.some((root) => isWithin(root, path))) return path
    throw launchFailed(`The host path ${hostPath} leads outside the runefile's ${ALLOWLIST_KEY}.`)
  }

  async function locate(copy: Copy): Promise<Source> {
    const source = await allowed(copy)
    if (!existsSync(source)) throw launchFailed(`The host path ${copy.driverParameters.hostPath} does not exist.`)
    return { source, isFile: !(await stat(source)).isDirectory() }
  }

  return {
    async provision(copy) {
      const path = await allowed(copy)
      if (copy.driverParameters.createIfMissing === "true" && !existsSync(path)) await mkdir(path, { recursive: true })
      return (await locate(copy)).source
    },
    locate,
    archive: async (copy, signal, use) => use(pack((await locate(copy)).source, signal)),
    remove: async () => {},
  }
}
