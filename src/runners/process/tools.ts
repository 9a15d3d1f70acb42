import { execFile } from "node:child_process"
import { accessSync, constants, statSync } from "node:fs"
import { delimiter, resolve } from "node:path"
import { promisify } from "node:util"
import * as Result from "effect/Result"

const TOOL_TIMEOUT_MS = 30_000

export const TOOL_PATH = `${process.env.PATH ?? ""}:/usr/bin:/bin:/usr/sbin:/sbin`

function isExecutable(path: string): boolean {
  return Result.isSuccess(Result.try(() => accessSync(path, constants.X_OK))) && statSync(path).isFile()
}

/** Where `exec` would find it. `onNode` gives the node's own path for one that the program will see. */
export const locate = (
  name: string,
  searchPath: string,
  cwd = "/",
  onNode = (path: string): string => path,
): string | undefined =>
  (name.includes("/") ? [""] : searchPath.split(delimiter))
    .map((folder) => onNode(resolve(cwd, folder, name)))
    .find(isExecutable)

/** One of the host's programs, by a path that no workload's `PATH` can change. */
export function tool(name: string): string {
  const path = locate(name, TOOL_PATH)
  if (path === undefined) throw new Error(`${name} is not installed`)
  return path
}

export const runTool = async (name: string, args: readonly string[]): Promise<string> =>
  (await promisify(execFile)(tool(name), args, { timeout: TOOL_TIMEOUT_MS })).stdout
