import { buffer } from "node:stream/consumers"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { BlobRef } from "../../../domain/blob/model.ts"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import { EndFunctionRun } from "../../../domain/function/decide-runs.ts"
import { type FunctionRun, hasEnded } from "../../../domain/function/model.ts"
import type { BlobStore } from "../../ports/blobs.ts"
import { CloseRun, OpenRun, RunOutcome, type RunResult } from "../../ports/functions.ts"
import type { Link } from "../../ports/link.ts"
import type { Replica } from "../../ports/replica.ts"
import type { Cancel, Time } from "../../ports/time.ts"
import type { ClusterKeys } from "../vault/keys.ts"
import type { Context, Ring } from "../vault/ring.ts"
import { allowListKeeper } from "./look-up.ts"

const MAX_RECENT = 256
const MAX_RECENT_CHARS = 32 * 1024

const isOutcome = Schema.is(RunOutcome)

const contextOf = ({ namespace, name }: Ref): Context => ["function", namespace, name]
const functionOf = ({ namespace, owner }: FunctionRun): Ref => ({ namespace, name: owner.name })

/** A server's handling of what goes into and comes out of runs. Its calls reject when the blobs cannot be reached. */
export class RunDesk {
  readonly lookUpAllowList: (ref: Ref) => Promise<void>
  private readonly waiters = new Map<string, Set<() => void>>()
  /** By digest, oldest first. Most of what a server stores, it is asked for a moment later. */
  private readonly recent = new Map<string, string>()
  private readonly stops: readonly Cancel[]

  constructor(
    private readonly replica: Replica["Service"],
    private readonly keys: ClusterKeys,
    private readonly blobs: BlobStore["Service"],
    link: Link["Service"],
    time: Time["Service"],
  ) {
    this.lookUpAllowList = allowListKeeper(replica, time)
    this.stops = [
      link.handle(OpenRun, async (key, from) => {
        const run = await this.runningOn(from, key)
        return run ? this.inputOf(run) : null
      }),
      link.handle(CloseRun, ({ key, ...outcome }, from) => this.end(from, key, outcome)),
      replica.subscribe((commit) => {
        if (this.waiters.size === 0) return
        const keys =
          commit?.changes.flatMap(({ kind, id }) => (kind === "functionRuns" ? id : [])) ?? this.waiters.keys()
        for (const key of keys) for (const look of this.waiters.get(key) ?? []) look()
      }),
    ]
  }

  close(): void {
    for (const stop of this.stops) stop()
  }

  async store(owner: Ref, text: string): Promise<BlobRef> {
    const blob = Result.getOrThrow(await this.blobs.put(Buffer.from(this.ring().seal(text, contextOf(owner)))))
    if (text.length <= MAX_RECENT_CHARS) this.recent.set(blob.digest, text)
    if (this.recent.size > MAX_RECENT) this.recent.delete(this.recent.keys().next().value ?? "")
    return blob
  }

  async inputOf(run: FunctionRun): Promise<string> {
    return run.input ? this.open(run, run.input) : "{}"
  }

  async resultOf(run: FunctionRun): Promise<RunResult> {
    return run.result ? JSON.parse(await this.open(run, run.result)) : {}
  }

  /** The run once it has ended, or as it is when the signal aborts. Nothing if this server's state has no such run. */
  ended(ref: Ref, signal: AbortSignal): Promise<FunctionRun | undefined> {
    const key = keyOf(ref)
    return new Promise((resolve) => {
      const others = this.waiters.get(key) ?? new Set()
      const look = (): void => {
        const run = this.replica.state().functionRuns.get(key)
        if (run && !hasEnded(run) && !signal.aborted) return
        others.delete(look)
        if (others.size === 0) this.waiters.delete(key)
        signal.removeEventListener("abort", look)
        resolve(run)
      }
      this.waiters.set(key, others.add(look))
      signal.addEventListener("abort", look)
      look()
    })
  }

  private ring(): Ring {
    return this.keys.ringOrThrow(this.replica.state())
  }

  private async open(run: FunctionRun, { digest }: BlobRef): Promise<string> {
    const plain =
      this.recent.get(digest) ??
      this.ring().open(String(await buffer(this.blobs.read(digest))), contextOf(functionOf(run)))
    if (!plain) throw new Error(`The data of run ${run.name} cannot be opened.`)
    return String(plain)
  }

  private async runningOn(nodeId: string, key: unknown): Promise<FunctionRun | undefined> {
    const find = (): FunctionRun | undefined => {
      const run = this.replica.state().functionRuns.get(String(key))
      return run?.status === "Running" && run.nodeId === nodeId ? run : undefined
    }
    // The node may have heard of the run from a server that is ahead of this one.
    if (!find()) Result.getOrThrowWith(await this.replica.current(), ({ message }) => new Error(message))
    return find()
  }

  private async end(nodeId: string, key: string, outcome: unknown): Promise<null> {
    if (!isOutcome(outcome)) throw new Error("The outcome is malformed")
    const run = await this.runningOn(nodeId, key)
    if (!run) return null
    const { namespace, name } = run
    const { status, message, durationMs = 0, spoilsInstance } = outcome.report
    const { output, logs, error } = outcome.result
    const result = await this.store(functionOf(run), JSON.stringify({ output, logs, error }))
    const fields = { namespace, name, status, durationMs, spoilsInstance, result, ...(message && { message }) }
    const answer = await this.replica.submit({
      actor: `node:${nodeId}`,
      command: EndFunctionRun.make(fields),
      cause: run.revision,
    })
    if (Result.isFailure(answer)) throw new Error(answer.failure.message)
    return null
  }
}
