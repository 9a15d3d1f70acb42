import { writeFileSync } from "node:fs"
import { readFile, rm } from "node:fs/promises"
import { join } from "node:path"
import * as Result from "effect/Result"
import { isOwnedBy, restoreFolder } from "../../contract/owned-folder.ts"
import type { ProcessId } from "../../contract/process-table.ts"
import { writeAtomically } from "../../ports/files.ts"
import { interrupt } from "./program.ts"

export const STATE_FILE = "terraform.tfstate"
export const PLAN_FILE = ".runelog.plan"
/** OpenTofu's last resort, when it cannot write the state. */
const ERRORED_FILE = "errored.tfstate"
const APPLY_FILE = ".runelog.apply"

const TRANSIENT = [APPLY_FILE, PLAN_FILE, STATE_FILE, `${STATE_FILE}.backup`, ERRORED_FILE, ".terraform"]

interface Apply {
  readonly lease: string
  readonly process?: ProcessId
}

/** A stack's root on this node. It outlasts a run, since a root may keep files of its own there. */
export class Workspace {
  constructor(
    readonly folder: string,
    private readonly owner: string,
    private readonly warn: (message: string) => void,
  ) {}

  pathOf(name: string): string {
    return join(this.folder, name)
  }

  async restore(files: Readonly<Record<string, string>>): Promise<void> {
    await this.clear()
    await restoreFolder(this.folder, this.owner, files)
  }

  /** Nothing unless it is whole and encrypted: OpenTofu writes it in place. */
  async state(): Promise<Buffer | undefined> {
    for (const name of [ERRORED_FILE, STATE_FILE]) {
      const bytes = await readFile(this.pathOf(name)).catch(() => undefined)
      if (bytes && Result.getOrUndefined(Result.try(() => JSON.parse(String(bytes)).encrypted_data))) return bytes
    }
    return undefined
  }

  /** From now until `endApply`, the state here may be the only copy. */
  beginApply(lease: string): Promise<void> {
    return writeAtomically(this.pathOf(APPLY_FILE), JSON.stringify({ lease } satisfies Apply), 0o600)
  }

  /** Without yielding, so that there is no moment at which `tofu` runs unrecorded. */
  recordProcess(lease: string, process: ProcessId): void {
    writeFileSync(this.pathOf(APPLY_FILE), JSON.stringify({ lease, process } satisfies Apply), { flag: "r+" })
  }

  endApply(): Promise<void> {
    return rm(this.pathOf(APPLY_FILE), { force: true })
  }

  /** Stops an apply that an earlier life of this node began, and gives its lease. Interrupted, it writes its state. */
  async stopApply(): Promise<string | undefined> {
    const text = await readFile(this.pathOf(APPLY_FILE), "utf8").catch(() => undefined)
    if (text === undefined) return undefined
    const { lease, process }: Apply = JSON.parse(text)
    if (process) await interrupt(process)
    return lease
  }

  /** Removes the plan and the state. A state that the cluster never took is put beside the folder. */
  async clear(): Promise<void> {
    if (!(await isOwnedBy(this.folder, this.owner))) return
    const lease = await this.stopApply()
    const state = lease && (await this.state())
    if (state) {
      const path = `${this.folder}.${lease}.tfstate`
      await writeAtomically(path, state, 0o600)
      this.warn(`The lease of an apply passed on before its state was handed in. That state is kept as ${path}.`)
    }
    for (const name of TRANSIENT) await rm(this.pathOf(name), { recursive: true, force: true })
  }

  async remove(): Promise<void> {
    await this.clear()
    if (await isOwnedBy(this.folder, this.owner)) await rm(this.folder, { recursive: true, force: true })
  }
}
