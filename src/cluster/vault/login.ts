import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { findConfig } from "../../../domain/config/inputs.ts"
import type { Reference } from "../../../domain/config/reference-spec.ts"
import { describe } from "../../../domain/core/refusal.ts"
import { authTypeOf, secretOfAuth } from "../../../domain/registry/auth-spec.ts"
import type { Login } from "../../../domain/registry/choose.ts"
import { canonicalHost } from "../../../domain/registry/host-spec.ts"
import type { State } from "../../../domain/state.ts"
import type { PullAuth } from "../../ports/vault.ts"
import { type Ring, secretContext } from "./ring.ts"

type Opened = Result.Result<PullAuth, string>

const OptionalText = Schema.optionalKey(Schema.String)
const DockerLogin = Schema.Struct({
  auth: OptionalText,
  username: OptionalText,
  password: OptionalText,
  registrytoken: OptionalText,
})
const readDockerConfig = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ auths: Schema.Record(Schema.String, DockerLogin) })),
)

function authOf(username?: string, password?: string, token?: string): PullAuth | undefined {
  if (username && password) return { type: "basic", username, password }
  return token ? { type: "token", token } : undefined
}

function fromDockerConfig(json: string, host: string): PullAuth | undefined {
  const logins = Object.entries(Option.getOrUndefined(readDockerConfig(json))?.auths ?? {})
  const login = logins.find(([address]) => canonicalHost(address) === host)?.[1] ?? {}
  const [username, password] = Buffer.from(login.auth ?? "", "base64")
    .toString()
    .split(/:(.*)/s)
  return authOf(login.username ?? username, login.password ?? password, login.registrytoken)
}

function fromSecret(state: State, ring: Ring, reference: Reference, host: string): Opened {
  const secret = findConfig(state, reference)
  if (!secret) return Result.fail(`There is no ${describe(reference)}, which holds the credentials for ${host}.`)
  // A value from a file often ends in a line break, which no registry expects.
  const text = (key: string): string | undefined =>
    ring
      .open(secret.data[key] ?? "", secretContext(secret, key))
      ?.toString()
      .replace(/\r?\n$/, "")
  const auth =
    authOf(text("username"), text("password"), text("token")) ?? fromDockerConfig(text(".dockerconfigjson") ?? "", host)
  return auth
    ? Result.succeed(auth)
    : Result.fail(`The ${describe(reference)} needs username and password, token, or a .dockerconfigjson for ${host}.`)
}

/** The plain credentials to send to a host. */
export function openLogin(state: State, ring: Ring, { auth, context, home }: Login, host: string): Opened {
  const type = authTypeOf(auth)
  if (type === "ecr") return Result.succeed({ type: "helper", helper: "ecr-login", region: auth.region })
  if (auth.helper !== undefined) return Result.succeed({ type: "helper", helper: auth.helper })
  const secret = secretOfAuth(auth, home)
  if (secret) return fromSecret(state, ring, secret, host)
  const text = (field: "password" | "token"): string | undefined =>
    ring.open(auth[field] ?? "", [...context, field])?.toString()
  const opened = authOf(auth.username, text("password"), text("token"))
  return opened ? Result.succeed(opened) : Result.fail(`The credentials for ${host} are empty. Set them again.`)
}
