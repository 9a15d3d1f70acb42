import { isUtf8 } from "node:buffer"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../../../domain/access/rights.ts"
import { versionKey } from "../../../domain/config/model.ts"
import { Name, Natural, RefFields } from "../../../domain/core/fields.ts"
import { KINDS } from "../../../domain/kinds.ts"
import { loginOf } from "../../../domain/registry/choose.ts"
import { canonicalHost, coversHost, HostPattern } from "../../../domain/registry/host-spec.ts"
import type { Registry } from "../../../domain/registry/model.ts"
import { openLogin } from "../../cluster/vault/login.ts"
import { tryLogin } from "../../cluster/vault/try-login.ts"
import { problem } from "../../contract/problem.ts"
import type { RegistryCheck, Values } from "../../contract/secrets.ts"
import { stateFor } from "../access.ts"
import { reveal } from "../admit.ts"
import { bodyReader, Count, invalidField, reader } from "../input.ts"
import { found } from "../lookup.ts"
import type { Backend, Route } from "../route.ts"
import { ringOf } from "../sealing/seal.ts"
import type { Plain } from "../sealing/values.ts"

const RevealBody = Schema.Struct({ version: Schema.optionalKey(Natural) })
const DataQuery = Schema.Struct({ version: Count(Natural) })
const TestBody = Schema.Struct({ host: Schema.optionalKey(HostPattern) })

function asText(plain: Plain): Pick<Values, "data" | "dataBase64"> {
  const encoded = (isText: boolean): [string, string][] =>
    [...plain]
      .filter(([, value]) => isUtf8(value) === isText)
      .map(([key, value]) => [key, Buffer.from(value).toString(isText ? "utf8" : "base64")])
  const binary = encoded(false)
  return {
    data: Object.fromEntries(encoded(true)),
    ...(binary.length > 0 && { dataBase64: Object.fromEntries(binary) }),
  }
}

export function secretRoutes(backend: Backend): Route[] {
  const [readRef, readName] = [reader(Schema.Struct(RefFields)), reader(Schema.Struct({ name: Name }))]
  const [readReveal, readQuery, readTest] = [bodyReader(RevealBody), reader(DataQuery), bodyReader(TestBody)]
  return [
    {
      method: "POST",
      path: "/v1/namespaces/:namespace/secrets/:name/reveal",
      summary: "The values of one version of a secret. The call is logged.",
      body: RevealBody,
      handle: Effect.fnUntraced(function* ({ actor, params, body }) {
        const ref = yield* readRef({ ...params })
        const { index, version, plain } = yield* reveal(backend, { actor }, { ...ref, ...(yield* readReveal(body)) })
        return { index, json: { ...ref, version, ...asText(plain) } satisfies Values }
      }),
    },
    {
      method: "GET",
      path: "/v1/namespaces/:namespace/configmaps/:name/data",
      summary: "The values of one version of a configmap.",
      query: DataQuery,
      handle: Effect.fnUntraced(function* ({ actor, params, query }) {
        const [ref, asked] = [yield* readRef({ ...params }), yield* readQuery(query)]
        const state = yield* stateFor(backend, actor, [right("get", "configmaps", ref.namespace)], false)
        const { id, generation } = yield* found(KINDS.configmaps, state, ref)
        const { version = generation } = asked
        const data = state.configVersions.get(versionKey(id, version))?.data
        if (!data)
          return yield* Effect.fail(problem("NotFound", `The configmap "${ref.name}" has no version ${version}.`))
        return { index: state.index, json: { ...ref, version, data } satisfies Values }
      }),
    },
    {
      method: "POST",
      path: "/v1/registries/:name/test",
      summary: "Logs in to a registry from this server, with the stored credentials.",
      body: TestBody,
      handle: Effect.fnUntraced(function* ({ actor, params, body }) {
        const [{ name }, asked] = [yield* readName({ ...params }), yield* readTest(body)]
        const state = yield* stateFor(backend, actor, [right("update", "registries")], false)
        const { spec } = (yield* found(KINDS.registries, state, { namespace: "", name })) as Registry
        const host = canonicalHost(asked.host ?? spec.registry)
        if (host.includes("*") || !coversHost(spec.registry, host))
          return yield* Effect.fail(invalidField("host", `must be one of the hosts that ${spec.registry} covers`))
        const [login, ring] = [loginOf(spec), yield* Effect.fromResult(ringOf(backend, state))]
        const opened = login ? openLogin(state, ring, login, host) : Result.succeed(undefined)
        const verdict: Result.Result<string, string> = Result.isFailure(opened)
          ? Result.fail(opened.failure)
          : yield* Effect.promise(() => tryLogin(host, opened.success))
        return { json: { host, ok: Result.isSuccess(verdict), message: Result.merge(verdict) } satisfies RegistryCheck }
      }),
    },
  ]
}
