import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { findConfig } from "../../../domain/config/inputs.ts"
import { sourceKeyOf } from "../../../domain/config/reference-spec.ts"
import { describe } from "../../../domain/core/refusal.ts"
import { type Instance, isLive } from "../../../domain/instance/model.ts"
import { referencesOf } from "../../../domain/instance/needs-spec.ts"
import { chooseLogin } from "../../../domain/registry/choose.ts"
import { hostOfImage } from "../../../domain/registry/host-spec.ts"
import type { State } from "../../../domain/state.ts"
import type { Link, Method } from "../../ports/link.ts"
import type { Replica } from "../../ports/replica.ts"
import { ServerOrder } from "../../ports/server-order.ts"
import { type Cancel, sleep, type Time } from "../../ports/time.ts"
import type { ArchiveKey, OpenedArchive, PullAuth, Vault, VaultFailure, VolumeSecrets } from "../../ports/vault.ts"
import { type ClusterKeys, KEY_AWAITED } from "./keys.ts"
import { openLogin } from "./login.ts"
import { type Ring, secretContext } from "./ring.ts"
import { makeArchiveKey, openArchive, openVolume } from "./volumes.ts"

/** The node may have heard of its instance from a server that is ahead of this one. */
const CATCH_UP_MS = 1_000
const LOOK_EVERY_MS = 20
const CALL_TIMEOUT_MS = 3_000

const Question = Schema.Struct({
  instanceId: Schema.String,
  since: Schema.optionalKey(Schema.Number),
  image: Schema.optionalKey(Schema.String),
  archive: Schema.optionalKey(Schema.String),
})
type Question = typeof Question.Type
type Reply<Value> = { readonly value: Value } | VaultFailure

/** Keys travel in pairs, since the wire's encoding renames some keys of a map. */
type Secrets = [source: string, values: [key: string, value: Uint8Array][]][]

export const OpenSecrets: Method<Question, Reply<Secrets>> = { name: "vault-secrets", callers: "nodes" }
const OpenPullAuth: Method<Question, Reply<PullAuth | undefined>> = { name: "vault-pull", callers: "nodes" }
const OpenArchive: Method<Question, Reply<OpenedArchive>> = { name: "vault-archive", callers: "nodes" }
const OpenVolume: Method<string, Reply<VolumeSecrets>> = { name: "vault-volume", callers: "nodes" }
const NewArchiveKey: Method<null, Reply<ArchiveKey>> = { name: "vault-archive-key", callers: "nodes" }

type Opener<Value> = (state: State, ring: Ring, instance: Instance, question: Question) => Result.Result<Value, string>

const openSecrets: Opener<Secrets> = (state, ring, { template, namespace }) => {
  const sources = new Map(referencesOf(template, namespace).map((one) => [sourceKeyOf(one), one]))
  const secrets: Secrets = []
  for (const [source, reference] of sources) {
    if (reference.kind !== "secret") continue
    const owner = findConfig(state, reference) ?? reference
    const values: Secrets[number][1] = []
    for (const [key, box] of Object.entries(template.inputs?.[source] ?? {})) {
      const value = ring.open(box, secretContext(owner, key))
      if (!value) return Result.fail(`The key "${key}" of ${describe(reference)} cannot be opened.`)
      values.push([key, value])
    }
    secrets.push([source, values])
  }
  return Result.succeed(secrets)
}

const openPullAuth: Opener<PullAuth | undefined> = (state, ring, instance, { image }) => {
  const { template, namespace, owner } = instance
  const isUsed = [template, ...(template.initSteps ?? [])].some((one) => one.image === image)
  if (image === undefined || !isUsed) return Result.fail("The instance does not use that image.")
  return Result.flatMap(chooseLogin(state, { namespace, name: owner.name }, template, image), (login) =>
    login ? openLogin(state, ring, login, hostOfImage(image)) : Result.succeed(undefined),
  )
}

/** Answers each node about its own live instances and volumes, from this server's state as it is. That takes no quorum. */
export function serveVault(
  replica: Pick<Replica["Service"], "state">,
  keys: ClusterKeys,
  link: Link["Service"],
  time: Time["Service"],
): Cancel {
  const isQuestion = Schema.is(Question)
  const answering =
    <Value>(open: Opener<Value>) =>
    async (question: unknown, from: string): Promise<Reply<Value>> => {
      if (!isQuestion(question)) return { isPassing: false, message: "The request is malformed." }
      const giveUpAt = time.monotonic() + CATCH_UP_MS
      const find = (): Instance | undefined => replica.state().instances.get(question.instanceId)
      while (find()?.nodeId === undefined && time.monotonic() < giveUpAt) await sleep(time, LOOK_EVERY_MS)
      const [state, instance] = [replica.state(), find()]
      if (instance?.nodeId !== from || !isLive(instance))
        return { isPassing: instance?.nodeId === undefined, message: "This node has no such live instance." }
      if (state.index < (question.since ?? 0)) return { isPassing: true, message: "This server is behind." }
      const ring = keys.ringFor(state)
      if (!ring) return { isPassing: true, message: KEY_AWAITED }
      return Result.match(open(state, ring, instance, question), {
        onSuccess: (value) => ({ value }),
        onFailure: (message) => ({ isPassing: false, message }),
      })
    }
  function withRing<Value>(open: (ring: Ring) => Value | undefined): Reply<Value> {
    const ring = keys.ringFor(replica.state())
    const value = ring && open(ring)
    return value ? { value } : { isPassing: true, message: ring ? "This node has no such volume." : KEY_AWAITED }
  }
  const stops = [
    link.handle(OpenSecrets, answering(openSecrets)),
    link.handle(OpenPullAuth, answering(openPullAuth)),
    link.handle(OpenArchive, answering(openArchive)),
    link.handle(OpenVolume, (handle, from) => withRing((ring) => openVolume(replica.state(), ring, from, handle))),
    link.handle(NewArchiveKey, () => withRing(makeArchiveKey)),
  ]
  return () => {
    for (const stop of stops) stop()
  }
}

/** Asks one server after another. */
export function makeVault(link: Link["Service"], servers: () => readonly string[]): Vault["Service"] {
  const order = new ServerOrder(link.self, servers)
  async function ask<Asked, Value>(
    method: Method<Asked, Reply<Value>>,
    question: Asked,
  ): Promise<Result.Result<Value, VaultFailure>> {
    let failure: VaultFailure = { isPassing: true, message: "No server is known." }
    for (const server of order.list()) {
      const called = await link.call(server, method, question, { timeoutMs: CALL_TIMEOUT_MS })
      const reply = Result.getOrElse(called, ({ message }) => ({ isPassing: true, message }))
      if ("isPassing" in reply && reply.isPassing) failure = reply
      else {
        order.answered(server)
        return "isPassing" in reply ? Result.fail(reply) : Result.succeed(reply.value)
      }
    }
    return Result.fail(failure)
  }
  return {
    secretsOf: async (instanceId, since = 0) =>
      Result.map(await ask(OpenSecrets, { instanceId, since }), (secrets) =>
        Object.fromEntries(secrets.map(([source, values]) => [source, Object.fromEntries(values)])),
      ),
    pullAuthFor: (instanceId, image) => ask(OpenPullAuth, { instanceId, image }),
    secretsOfVolume: (handle) => ask(OpenVolume, handle),
    archiveFor: (instanceId, archive) => ask(OpenArchive, { instanceId, archive }),
    newArchiveKey: () => ask(NewArchiveKey, null),
  }
}
