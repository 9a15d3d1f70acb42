import * as Effect from "effect/Effect"
import { RequestKeyRotation, RotateKey } from "../../../domain/keyring/decide.ts"
import { nodeIdOfMember } from "../../../domain/node/model.ts"
import { keyFingerprint } from "../../cluster/identity/index.ts"
import { KeyMaterial, keyFrom } from "../../cluster/vault/cluster-key.ts"
import { offerKey } from "../../cluster/vault/exchange.ts"
import { fingerprintsIn } from "../../cluster/vault/keys.ts"
import { problem } from "../../contract/problem.ts"
import { ROTATE_KEY_PATH, type Rotation } from "../../contract/secrets.ts"
import { currentState } from "../access.ts"
import { submit } from "../admit.ts"
import { bodyReader, invalidField } from "../input.ts"
import type { Backend, Route } from "../route.ts"
import { ringOf } from "../sealing/seal.ts"

export function clusterKeyRoutes(backend: Backend): Route[] {
  const readMaterial = bodyReader(KeyMaterial)
  return [
    {
      method: "POST",
      path: ROTATE_KEY_PATH,
      summary: "Adds a version to the keyring, and wraps that in a new cluster key. The call is logged.",
      body: KeyMaterial,
      handle: Effect.fnUntraced(function* ({ actor, body }) {
        const material = yield* readMaterial(body)
        const { index: cause } = yield* submit(backend, { actor, command: RequestKeyRotation.make({}) })
        const { clusterId, authority } = backend.identity()
        const key = yield* Effect.promise(() => keyFrom(material, clusterId))
        const fingerprint = keyFingerprint(key)
        const state = yield* currentState(backend)
        const ring = yield* Effect.fromResult(ringOf(backend, state))
        const replaces = fingerprintsIn(state).at(-1) ?? ""
        if (fingerprintsIn(state).slice(0, -1).includes(fingerprint))
          return yield* Effect.fail(invalidField("key", "has been retired from this cluster, and cannot come back"))

        const servers = state.nodes.within("role", "server")
        const holders = yield* Effect.promise(() =>
          offerKey(
            backend.link,
            servers.map(({ id }) => id),
            key,
          ),
        )
        const behind = servers.filter(({ id }) => !holders.includes(id)).map(({ name }) => name)
        const json: Rotation = { fingerprint, behind, isExternal: authority?.clusterKey === undefined }
        // A repeat of a call whose answer was lost.
        if (fingerprint === replaces) return { index: state.index, json }
        const voters = backend.engine.raft.status().members.filter(({ role }) => role === "voter")
        if (2 * voters.filter(({ id }) => holders.includes(nodeIdOfMember(id))).length <= voters.length) {
          const detail = `The key is unchanged, because too few servers took the new one. Check ${behind.join(", ")}.`
          return yield* Effect.fail(problem("NoQuorum", detail, { fate: "not-applied" }))
        }
        const command = RotateKey.make({
          replaces,
          keyFingerprint: fingerprint,
          wrapped: ring.withNewVersion().wrap(key),
        })
        const { index } = yield* submit(backend, { actor: "system:keyring", command, cause })
        return { index, json }
      }),
    },
  ]
}
