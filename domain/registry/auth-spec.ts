import * as Schema from "effect/Schema"
import type { Reference } from "../config/reference-spec.ts"
import { between, Choice, Name, NonEmptyText, Sensitive } from "../core/fields.ts"

const AuthFields = {
  type: Schema.optionalKey(Choice("basic", "token", "ecr", "helper")),
  username: Schema.optionalKey(NonEmptyText),
  password: Schema.optionalKey(Sensitive),
  token: Schema.optionalKey(Sensitive),
  /** For `ecr`. */
  region: Schema.optionalKey(Name),
  /** For `helper`: the node runs `docker-credential-NAME`. */
  helper: Schema.optionalKey(Name),
  /** A secret with the keys `username` and `password`, or `token`, or `.dockerconfigjson`. */
  fromSecret: Schema.optionalKey(
    Schema.Union([Name, Schema.Struct({ name: Name, namespace: Schema.optionalKey(Name) })]),
  ),
}

type Fields = Schema.Struct<typeof AuthFields>["Type"]
export type AuthType = NonNullable<Fields["type"]>

export const authTypeOf = ({ type, token, helper }: Fields): AuthType =>
  type ?? (helper !== undefined ? "helper" : token !== undefined ? "token" : "basic")

const FIELDS_OF: Readonly<Record<AuthType, readonly (keyof Fields)[]>> = {
  basic: ["username", "password"],
  token: ["token"],
  helper: ["helper"],
  ecr: [],
}

export const RegistryAuth = Schema.Struct(AuthFields).check(
  between((auth: Fields, fault) => {
    const type = authTypeOf(auth)
    const isStored = "fromSecret" in auth && (type === "basic" || type === "token")
    const needed: readonly string[] = isStored ? ["fromSecret"] : FIELDS_OF[type]
    const allowed = ["type", ...needed, ...(type === "ecr" ? ["region"] : [])]
    for (const field of needed) if (!(field in auth)) fault(`is required for ${type} credentials`, field)
    for (const field of Object.keys(auth))
      if (!allowed.includes(field))
        fault(`cannot be used with ${isStored ? "fromSecret" : `${type} credentials`}`, field)
  }),
)
export type RegistryAuth = typeof RegistryAuth.Type

/** The credentials without what is sealed. */
export const withoutSecrets = ({ password: _password, token: _token, ...auth }: RegistryAuth): RegistryAuth => auth

/** The secret that holds the credentials, if one does. */
export function secretOfAuth(auth: RegistryAuth | undefined, home: string): Reference | undefined {
  const secret = auth?.fromSecret
  if (secret === undefined) return undefined
  return { kind: "secret", namespace: home, ...(typeof secret === "string" ? { name: secret } : secret) }
}
