import { createHash } from "node:crypto"
import { readdir, readFile, rm, writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import type { BlobRef } from "../../../domain/blob/model.ts"
import { decoder, explain } from "../../../domain/core/decode.ts"
import { MAX_OBJECT_BYTES } from "../../../domain/core/limits.ts"
import { briefly } from "../../../domain/release/model.ts"
import { MAX_MESSAGE_CHARS, MAX_RESOURCES, Report, type Saved } from "../../../domain/stack/report-spec.ts"
import { LOCK_FILE } from "../../../domain/stack/stack-spec.ts"
import { messageOf } from "../../contract/thrown.ts"
import type { Briefing, Standing } from "../../ports/stacks.ts"
import { firstFailureAmong } from "./checks.ts"
import { type Failed, failureOf, storable } from "./diagnostics.ts"
import { addressesIn, changesIn, outputsIn, type StateDocument } from "./documents.ts"
import type { Exit } from "./program.ts"
import type { Tofu } from "./tofu.ts"
import { PLAN_FILE, STATE_FILE, type Workspace } from "./workspace.ts"

const SAVE_EVERY_MS = 1_000

/** The cluster, as the holder of one lease sees it. Each call tries until it succeeds, or the lease has passed on. */
export interface Tenure {
  readonly lease: string
  readonly signal: AbortSignal
  tell(report: Report): Promise<Standing>
  put(bytes: Uint8Array): Promise<BlobRef>
  read(blob: BlobRef): Promise<Buffer>
}

/** Ends a run with its report. */
class Halt extends Error {
  constructor(readonly report: Failed) {
    super(report.message)
  }
}

export const failed = (reason: Failed["reason"], message: string): Failed => ({
  step: "Failed",
  reason,
  message: storable(message, MAX_MESSAGE_CHARS),
})

const decodeReport = decoder(Report)

async function contentsOf(mirrors: readonly string[]): Promise<string> {
  const paths = await Promise.all(mirrors.map((mirror) => readdir(mirror, { recursive: true })))
  const versions = paths
    .flat()
    .filter((path) => path.split("/").length === 5)
    .map((path) => dirname(path))
  return ` Providers come only from this node's mirror, which has ${briefly([...new Set(versions)]) || "none"}.`
}

/** One lease's share of a run, from whichever stage the log has it at. */
export class StackRun {
  private reason: Failed["reason"] = "InitFailed"

  constructor(
    private readonly briefing: Briefing,
    private readonly tenure: Tenure,
    private readonly workspace: Workspace,
    private readonly tofu: Tofu,
  ) {}

  async carryOut(): Promise<void> {
    let stage: Standing = this.briefing.stage
    if (stage === "Applying" || stage === "Uncertain") return this.salvage("Its node was restarted in mid-apply.")
    try {
      await this.initialise()
      if (stage === "Planning") stage = await this.plan()
      if (stage === "Admitted") stage = await this.tell({ step: "Starting" })
      if (stage === "Applying") {
        this.reason = "ApplyFailed"
        stage = await this.apply()
      }
      if (stage === "Verifying") await this.verify()
    } catch (error) {
      this.tenure.signal.throwIfAborted()
      if (this.reason === "ApplyFailed") await this.salvage(`The apply was cut short: ${messageOf(error)}`)
      else await this.tenure.tell(error instanceof Halt ? error.report : failed(this.reason, messageOf(error)))
    }
  }

  private async initialise(): Promise<void> {
    const { briefing, workspace, tofu } = this
    const { fault, state, plan, stage, root } = briefing
    if (fault) throw new Error(fault)
    await workspace.restore(tofu.files())
    for (const [name, blob] of [
      [STATE_FILE, state],
      [PLAN_FILE, plan],
    ] as const)
      if (blob) await writeFile(workspace.pathOf(name), await this.tenure.read(blob), { mode: 0o600 })
    const exit = await tofu.init()
    if (exit.code !== 0) throw new Halt(this.failure(exit, await contentsOf(tofu.mirrors)))
    if (!state) this.check(await tofu.seedState())
    if (stage !== "Planning") return
    const lock = await readFile(workspace.pathOf(LOCK_FILE), "utf8")
    const rootDigest = createHash("sha256")
      .update(JSON.stringify(Object.entries(root.files ?? {}).sort()))
      .digest("hex")
    await this.tell({ step: "Initialised", lock, rootDigest })
  }

  private async plan(): Promise<Standing> {
    const { briefing, tofu } = this
    this.reason = "PlanFailed"
    const exit = await tofu.plan()
    if (exit.timedOut || (exit.code !== 0 && exit.code !== 2)) throw new Halt(this.failure(exit))
    const changes = changesIn(this.documentOf(await tofu.showPlan()), briefing)
    const isWanted = exit.code === 2 && briefing.purpose !== "drift"
    const plan = isWanted && (await this.tenure.put(await readFile(this.workspace.pathOf(PLAN_FILE))))
    return this.tell({ step: "Planned", changes, ...(plan && { plan }) })
  }

  private async apply(): Promise<Standing> {
    const { tenure, workspace } = this
    await workspace.beginApply(tenure.lease)
    const over = new AbortController()
    const saving = this.keepSaving(over.signal).catch(() => {})
    const exit = await this.tofu
      .apply((process) => workspace.recordProcess(tenure.lease, process))
      .finally(() => over.abort())
    await saving
    await rm(workspace.pathOf(PLAN_FILE), { force: true })
    if (exit.code === 0) {
      const stage = await this.handIn({ step: "Applied" })
      this.reason = "CheckFailed"
      return stage
    }
    // Only an error that OpenTofu reports itself leaves the state telling what exists.
    const failure = this.failure(exit)
    return this.handIn(exit.code === 1 && !exit.timedOut ? failure : { step: "Interrupted", message: failure.message })
  }

  /** OpenTofu writes its state now and then during a long apply. Each of those is replicated at once. */
  private async keepSaving(signal: AbortSignal): Promise<never> {
    for (let last = await this.workspace.state(); ; ) {
      await sleep(SAVE_EVERY_MS, undefined, { signal, ref: false })
      const state = await this.workspace.state()
      if (!state || last?.equals(state)) continue
      await this.tell({ step: "Saved", saved: { state: await this.tenure.put(state) } })
      last = state
    }
  }

  private async salvage(message: string): Promise<void> {
    const report = { step: "Interrupted", message: storable(message, MAX_MESSAGE_CHARS) } as const
    await ((await this.workspace.stopApply()) === this.tenure.lease ? this.handIn(report) : this.tell(report))
  }

  /** After a success, the addresses come with the checks. */
  private async handIn(report: Extract<Report, { saved?: Saved }>): Promise<Standing> {
    const bytes = await this.workspace.state()
    const read = bytes && report.step !== "Applied" ? await this.state().catch(() => undefined) : undefined
    const resources = read && addressesIn(read).slice(0, MAX_RESOURCES)
    const saved = bytes && { state: await this.tenure.put(bytes), ...(resources && { resources }) }
    const stage = await this.tell({ ...report, ...(saved && { saved }) })
    if (stage !== "Fenced") await this.workspace.endApply()
    return stage
  }

  private async verify(): Promise<void> {
    const { root, purpose, secrets } = this.briefing
    this.reason = "CheckFailed"
    const state = await this.state()
    const outputs = outputsIn(state, secrets)
    if (Object.values(outputs).some((data) => Buffer.byteLength(JSON.stringify(data)) > MAX_OBJECT_BYTES))
      throw new Error("The outputs are over the limit of 1 MiB.")
    const variables = Record.mapKeys({ ...outputs.outputs, ...outputs.secrets }, (name) => `OUTPUT_${name}`)
    const place = { cwd: this.workspace.folder, env: { ...this.tofu.env, ...variables }, signal: this.tenure.signal }
    const fault = await firstFailureAmong(purpose === "destroy" ? [] : (root.checks ?? []), place)
    if (fault) throw new Error(fault)
    await this.tell({ step: "Verified", resources: addressesIn(state), ...outputs })
  }

  private async state(): Promise<StateDocument> {
    return this.documentOf(await this.tofu.showState())
  }

  private check(exit: Exit): void {
    if (exit.code !== 0) throw new Halt(this.failure({ ...exit, stdout: "" }))
  }

  /** A parser's complaint would quote the document, which holds secrets. */
  private documentOf(exit: Exit): object {
    this.check(exit)
    const parsed = Result.try(() => JSON.parse(exit.stdout.trim() || "{}"))
    return Result.getOrThrowWith(parsed, () => new Error("The plan or the state is over the limit of 64 MiB."))
  }

  private failure(exit: Exit, hint?: string): Failed {
    return failureOf(this.reason, exit, [...this.briefing.secrets, this.briefing.passphrase], hint)
  }

  /** A server would refuse a report that is past a limit, however often it was sent. */
  private tell(report: Report): Promise<Standing> {
    Result.getOrThrowWith(
      decodeReport(report),
      ([problem]) => new Error(`The root cannot be recorded: ${problem && explain(problem)}.`),
    )
    return this.tenure.tell(report)
  }
}
