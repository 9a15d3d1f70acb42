import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../../../domain/access/rights.ts"
import { Disclose, RequestHandOver } from "../../../domain/cluster/decide.ts"
import { Name } from "../../../domain/core/fields.ts"
import { KINDS } from "../../../domain/kinds.ts"
import { viewNetwork } from "../../../domain/network/view.ts"
import { memberIdOf, type Node, nodeIdOfMember } from "../../../domain/node/model.ts"
import { keyFingerprint, sealAuthority, withKey } from "../../cluster/identity/index.ts"
import { HandOver } from "../../cluster/membership.ts"
import { PATHS } from "../../contract/api.ts"
import { problem } from "../../contract/problem.ts"
import { writeBackup } from "../../engine/backup.ts"
import { currentState, stateFor } from "../access.ts"
import { submit } from "../admit.ts"
import { checkup } from "../checkup.ts"
import { clusterStatus } from "../cluster-status.ts"
import { bodyReader, reader } from "../input.ts"
import { found } from "../lookup.ts"
import { stateAsOf } from "../past.ts"
import type { Backend, Route } from "../route.ts"
import { clusterKeyOf } from "../sealing/seal.ts"
import { ReadQuery } from "./resources.ts"

const HAND_OVER_TIMEOUT_MS = 5_000

const Transfer = Schema.Struct({ to: Schema.optionalKey(Name) })

export function clusterRoutes(backend: Backend): Route[] {
  const { engine, link, time } = backend
  const readQuery = reader(ReadQuery)
  const readTransfer = bodyReader(Transfer)
  const authority = Effect.suspend(() => Effect.orDie(Effect.fromNullishOr(backend.identity().authority)))
  const mayLook = [right("get", "health")]
  return [
    {
      method: "GET",
      path: "/healthz",
      summary: "Answers while the process runs.",
      isPublic: true,
      handle: () => Effect.succeed({ json: { status: "ok" } }),
    },
    {
      method: "GET",
      path: "/readyz",
      summary: "Answers 200 when this server can serve reads and writes.",
      isPublic: true,
      handle: () =>
        backend.isReady() && engine.raft.status().leader !== undefined
          ? Effect.succeed({ json: { status: "ready" } })
          : Effect.fail(problem("NoQuorum", "This server reaches no leader, or is still catching up.")),
    },
    {
      method: "GET",
      path: PATHS.cluster,
      summary: "The leader, the members and any alarms, as this server sees them. It needs no quorum.",
      handle: ({ actor }) =>
        Effect.map(stateFor(backend, actor, mayLook, true), ({ index }) => ({ index, json: clusterStatus(backend) })),
    },
    {
      method: "GET",
      path: PATHS.checkup,
      summary: "Checks the cluster and the ports between its nodes. It needs no quorum.",
      handle: ({ actor }) =>
        stateFor(backend, actor, mayLook, true).pipe(
          Effect.flatMap(() => checkup(backend)),
          Effect.map((findings) => ({ json: { findings } })),
        ),
    },
    {
      method: "GET",
      path: PATHS.network,
      summary: "The service addresses in use, cooling down and free.",
      query: ReadQuery,
      handle: Effect.fnUntraced(function* ({ actor, query }) {
        const { stale, at } = yield* readQuery(query)
        const state = yield* stateAsOf(backend, yield* stateFor(backend, actor, [right("get", "network")], stale), at)
        return { index: state.index, json: viewNetwork(state, Math.max(state.time, at ? 0 : time.now())) ?? {} }
      }),
    },
    {
      method: "POST",
      path: PATHS.transfer,
      summary: "Hands leadership to another voter.",
      body: Transfer,
      handle: Effect.fnUntraced(function* ({ actor, body }) {
        const { to } = yield* readTransfer(body)
        yield* submit(backend, { actor, command: RequestHandOver.make(to === undefined ? {} : { to }) })
        const state = yield* currentState(backend)
        const successor =
          to === undefined ? undefined : ((yield* found(KINDS.nodes, state, { namespace: "", name: to })) as Node)
        const leader = nodeIdOfMember(engine.raft.status().leader ?? "")
        if (successor?.id !== leader) {
          const request = successor ? memberIdOf(successor) : null
          const reply = yield* Effect.promise(() =>
            link.call(leader, HandOver, request, { timeoutMs: HAND_OVER_TIMEOUT_MS }),
          )
          const failure = Result.isFailure(reply) ? reply.failure.message : reply.success
          if (failure) return yield* Effect.fail(problem("Conflict", `Leadership was not handed over. ${failure}`))
          yield* currentState(backend)
        }
        return { json: { leader: clusterStatus(backend).leader } }
      }),
    },
    {
      method: "POST",
      path: PATHS.key,
      summary: "Reveals the cluster key, which a restore needs. The call is logged.",
      handle: Effect.fnUntraced(function* ({ actor }) {
        const { index } = yield* submit(backend, { actor, command: Disclose.make({ what: "key" }) })
        const clusterKey = yield* Effect.fromResult(clusterKeyOf(backend, yield* currentState(backend)))
        return { index, json: { key: clusterKey, fingerprint: keyFingerprint(clusterKey) } }
      }),
    },
    {
      method: "GET",
      path: PATHS.backup,
      summary: "A backup of the state, its blobs and the history that is kept. The call is logged.",
      handle: Effect.fnUntraced(function* ({ actor }) {
        yield* submit(backend, { actor, command: Disclose.make({ what: "backup" }) })
        yield* currentState(backend)
        const { edition } = engine.ledger
        if (engine.history.completeThrough < edition.state.index)
          return yield* Effect.fail(
            problem("Overloaded", "This server is still fetching the history. Try again, or try another."),
          )
        const gap = yield* Effect.promise(() => backend.blobKeeper.gather(edition.state))
        if (gap) return yield* Effect.fail(problem("Conflict", `${gap} Bring its server back, or delete it.`))
        const clusterKey = yield* Effect.fromResult(clusterKeyOf(backend, edition.state))
        const sealedAuthority = sealAuthority(withKey(yield* authority, clusterKey), clusterKey)
        return {
          contentType: "application/octet-stream",
          stream: () =>
            writeBackup(edition, engine.archive, sealedAuthority, backend.blobKeeper.everyBlob(edition.state)),
        }
      }),
    },
  ]
}
