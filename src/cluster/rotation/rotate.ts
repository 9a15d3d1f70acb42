import * as Result from "effect/Result"
import type { Config } from "../../../domain/config/model.ts"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import { describe } from "../../../domain/core/refusal.ts"
import type { Tagged } from "../../../domain/decider.ts"
import { hasEnded } from "../../../domain/function/model.ts"
import { ClaimRotation, CompleteRotation, FailRotation } from "../../../domain/rotation/decide.ts"
import { engineContext, engineTarget, findEngine } from "../../../domain/rotation/engines.ts"
import { recipeOf } from "../../../domain/rotation/generator-spec.ts"
import type { Dynamic } from "../../../domain/rotation/rotation-spec.ts"
import { messageOf } from "../../contract/thrown.ts"
import type { Replica } from "../../ports/replica.ts"
import type { Answer } from "../../ports/submit.ts"
import { sleep, type Time } from "../../ports/time.ts"
import type { RunDesk } from "../functions/desk.ts"
import type { ClusterKeys } from "../vault/keys.ts"
import { type Ring, secretContext } from "../vault/ring.ts"
import type { Generated, Values } from "./generators.ts"
import { runPlugin } from "./plugin.ts"
import { requestFor, valuesIn } from "./protocol.ts"

const RETRY_MS = 500
/** Past any claim. */
const MAX_TRIES = 240

export interface Means {
  readonly replica: Replica["Service"]
  readonly runs: RunDesk
  readonly time: Time["Service"]
  readonly keys: ClusterKeys
}

/** One step in a dynamic secret's life. It rejects if the step could not be taken, and is then to be tried again. */
export class Rotation {
  private readonly ref: Ref

  constructor(
    private readonly means: Means,
    private readonly secret: Config,
    private readonly dynamic: Dynamic,
  ) {
    this.ref = { namespace: secret.namespace, name: secret.name }
  }

  async advance(leading: AbortSignal): Promise<void> {
    const { claim } = this.dynamic
    if (claim?.run) return this.collect(claim.index, claim.run, leading)
    if (claim)
      return this.fail(claim.index, "The server that was rotating it did not finish, and may have asked the engine.")
    return this.begin()
  }

  private async begin(): Promise<void> {
    const { replica, runs, time } = this.means
    const source = { namespace: this.ref.namespace, name: this.dynamic.engine.name }
    const engine = findEngine(replica.state(), source)
    const opened = engine?.type === "builtin" ? undefined : this.ring().openAll(engine, engineContext(source))
    const request = opened ? requestFor(this.secret, opened, this.open(this.secret)) : ""
    const code = engine?.function ? { namespace: engine.namespace, name: engine.function } : undefined
    if (code) await runs.lookUpAllowList(code)
    const input = code && (await runs.store(code, request))
    const answer = await this.submit(
      ClaimRotation.make({ ...this.ref, revision: this.secret.revision, input }),
      this.secret.revision,
    )
    const { index, refusal } = Result.getOrThrow(answer)
    if (refusal) throw new Error(refusal.message)
    // The run's result is stored, so whichever server leads by then collects it.
    if (code) return
    await this.conclude(index, async () => {
      if (!engine) throw new Error(`There is no ${describe(engineTarget(source))}.`)
      if (engine.path) return { values: valuesIn(await runPlugin(engine.path, request, time)) }
      const recipe = Result.getOrThrowWith(recipeOf(this.dynamic.engine, engine.config), (why) => new Error(`${why}.`))
      const open = (name: string): Values => this.open(replica.state().secrets.get(keyOf({ ...source, name })))
      return (await import("./generators.ts")).generate(recipe, { secretName: this.ref.name, now: time.now(), open })
    })
  }

  private async collect(claim: number, name: string, leading: AbortSignal): Promise<void> {
    const run = await this.means.runs.ended({ ...this.ref, name }, leading)
    if (!run) return this.fail(claim, `The run ${name} was deleted.`)
    if (!hasEnded(run)) return
    if (run.status !== "Succeeded") return this.fail(claim, `${run.message} See \`rune function result ${name}\`.`)
    const { output = "" } = await this.means.runs.resultOf(run)
    await this.conclude(claim, async () => ({ values: valuesIn(output) }), run.revision)
  }

  /** It goes on if this server stops leading: the claim still holds, and the values exist nowhere else. */
  private async conclude(claim: number, make: () => Promise<Generated>, cause = claim): Promise<void> {
    const command = await make().then(
      ({ values, renewAt }) => {
        const boxes = Object.entries(values).map(([key, value]) => [
          key,
          this.ring().seal(value, secretContext(this.ref, key)),
        ])
        return CompleteRotation.make({ ...this.ref, claim, data: Object.fromEntries(boxes), renewAt })
      },
      (error) => FailRotation.make({ ...this.ref, claim, message: messageOf(error) }),
    )
    for (let tries = 1; Result.isFailure(await this.submit(command, cause)) && tries < MAX_TRIES; tries++)
      await sleep(this.means.time, RETRY_MS)
  }

  private fail(claim: number, message: string): Promise<void> {
    return this.conclude(claim, () => Promise.reject(new Error(message)))
  }

  private submit(command: Tagged, cause: number): Promise<Answer> {
    return this.means.replica.submit({ actor: "system:rotation", command, cause })
  }

  private ring(): Ring {
    return this.means.keys.ringOrThrow(this.means.replica.state())
  }

  private open(secret: Config | undefined): Values {
    if (!secret) return {}
    const opened = Object.entries(secret.data).map(([key, box]) => [
      key,
      this.ring().open(box, secretContext(secret, key)) ?? "",
    ])
    return Object.fromEntries(opened)
  }
}
