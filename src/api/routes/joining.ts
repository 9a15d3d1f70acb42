import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { IssueJoinToken, JoinTokenLifetime } from "../../../domain/access/join-tokens.ts"
import { CLUSTER } from "../../../domain/cluster/model.ts"
import { isoTime } from "../../../domain/core/envelope.ts"
import { withDefault } from "../../../domain/core/fields.ts"
import { same } from "../../../domain/core/same.ts"
import { JoinNode, RenewNode, roleGrantedBy } from "../../../domain/node/decide.ts"
import { memberIdOf, NodeIdentity, NodeRole } from "../../../domain/node/model.ts"
import { admit, keyPinOf, verifyRenewal, withKey } from "../../cluster/identity/index.ts"
import { asPeer, rosterOf, serversOf } from "../../cluster/roster.ts"
import { type IssuedJoinToken, PATHS } from "../../contract/api.ts"
import { encodeCredential } from "../../contract/credential.ts"
import { apiUrl, JOIN_PATH, JoinRequest, RENEW_PATH, RenewRequest } from "../../contract/join.ts"
import { caFingerprintOf } from "../../contract/pin.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { currentState, hashSecret, newSecret } from "../access.ts"
import { submit } from "../admit.ts"
import { bodyReader, reader } from "../input.ts"
import type { Backend, Reply, Route } from "../route.ts"

const DAY_SECONDS = 24 * 3600

const TokenRequest = Schema.Struct({ role: NodeRole, lifetimeSeconds: withDefault(JoinTokenLifetime, DAY_SECONDS) })

const NOT_A_MEMBER = problem("Forbidden", "The node was removed from the cluster.")

export function joiningRoutes(backend: Backend): Route[] {
  const [readToken, readJoin, readRenewal] = [
    bodyReader(TokenRequest),
    bodyReader(JoinRequest),
    bodyReader(RenewRequest),
  ]
  const readNode = reader(NodeIdentity)

  const admission = Effect.fnUntraced(function* (
    id: string,
    publicKey: string,
    occasion: "join" | "renewal",
  ): Effect.fn.Return<Reply, Problem> {
    const state = yield* currentState(backend)
    const node = state.nodes.get(id)
    if (!node) return yield* Effect.fail(NOT_A_MEMBER)
    const terms = {
      occasion,
      lifetimeMs: backend.certificateLifetimeMs,
      epoch: state.cluster.get(CLUSTER)?.epoch ?? "",
      // An agent has no business with other agents.
      ...(node.role === "server"
        ? { roster: rosterOf(state), memberId: memberIdOf(node) }
        : { roster: [...serversOf(state), asPeer(node)] }),
    }
    const own = backend.identity()
    const admitter = { ...own, authority: own.authority && withKey(own.authority, backend.keys.keyFor(state)) }
    return { json: yield* Effect.promise(() => admit(admitter, asPeer(node), publicKey, terms)) }
  })

  return [
    {
      method: "POST",
      path: PATHS.joinTokens,
      summary: "Makes a token with which nodes of one role can join, until it expires or is revoked.",
      body: TokenRequest,
      handle: Effect.fnUntraced(function* ({ actor, body }) {
        const request = yield* readToken(body)
        const secret = newSecret()
        const command = IssueJoinToken.make({ ...request, secretHash: hashSecret(secret) })
        const { index, impacts } = yield* submit(backend, { actor, command, dryRun: backend.isSolitary })
        if (backend.isSolitary)
          return yield* Effect.fail(
            problem("Conflict", "Nothing can join `rune dev`. Start a cluster with `rune server`."),
          )
        const state = yield* currentState(backend)
        const name = impacts[0]?.name ?? ""
        const servers = serversOf(state).map(({ address, ports }) => apiUrl(address, ports.api))
        const token = encodeCredential("join", {
          servers,
          caFingerprint: caFingerprintOf(backend.identity().ca),
          secret,
        })
        const issued: IssuedJoinToken = { token, name, expiresAt: isoTime(state.joinTokens.get(name)?.expiresAt ?? 0) }
        return { status: 201, index, json: issued }
      }),
    },
    {
      method: "POST",
      path: JOIN_PATH,
      summary: "A node trades a join token for a certificate.",
      isPublic: true,
      body: JoinRequest,
      handle: Effect.fnUntraced(function* ({ body }) {
        const { secret, publicKey, ...applicant } = yield* readJoin(body)
        const secretHash = hashSecret(secret)
        // Checked here too, so that a caller without a token cannot write to the log.
        const granted = roleGrantedBy(yield* currentState(backend), secretHash, backend.time.now())
        if (Result.isFailure(granted)) return yield* Effect.fail(problem("Forbidden", granted.failure.message))
        const node = yield* readNode({ ...applicant, keyPin: keyPinOf(publicKey) })
        yield* submit(backend, { actor: "system:joining", command: JoinNode.make({ node, secretHash }) })
        return yield* admission(node.id, publicKey, "join")
      }),
    },
    {
      method: "POST",
      path: RENEW_PATH,
      summary: "A node signs with its key for a new certificate and the roster.",
      isPublic: true,
      body: RenewRequest,
      handle: Effect.fnUntraced(function* ({ body }) {
        const request = yield* readRenewal(body)
        const state = yield* currentState(backend)
        const verified = verifyRenewal(request, rosterOf(state), backend.time.now())
        // Until a new epoch is confirmed, a node that it has left out must keep all that it runs.
        const absence = state.cluster.get(CLUSTER)?.unconfirmed ? "Forbidden" : "Gone"
        if (Result.isFailure(verified))
          return yield* Effect.fail(
            problem(verified.failure.status === 403 ? absence : "Invalid", verified.failure.message),
          )
        const { id, address, ports, rejoin = false, publicKey } = request
        const location = { address, ports }
        if (rejoin || !same(location, { address: verified.success.address, ports: verified.success.ports })) {
          // Keyed by the signed time, so that a repeated request cannot take a server's membership away again.
          const once = { key: `${id} ${request.time}`, digest: "" }
          yield* submit(backend, { actor: "system:joining", command: RenewNode.make({ id, location, rejoin }), once })
        }
        return yield* admission(id, publicKey, "renewal")
      }),
    },
  ]
}
