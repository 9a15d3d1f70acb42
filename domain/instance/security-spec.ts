import * as Schema from "effect/Schema"
import { AbsolutePath, between, Choice } from "../core/fields.ts"

const Capabilities = Schema.Array(
  Schema.String.check(Schema.isPattern(/^[A-Za-z_]{3,40}$/, { message: "must be a capability, such as NET_ADMIN" })),
)

const Syscalls = Schema.Array(
  Schema.String.check(Schema.isPattern(/^[a-z0-9_]{1,40}$/, { message: "must be the name of a system call" })),
)

export const ContainerUser = Schema.String.check(
  Schema.isPattern(/^\w[\w.-]*(:\w[\w.-]*)?$/, { message: "must be USER or USER:GROUP, by name or number" }),
)

export const Account = Schema.String.check(
  Schema.isPattern(/^\w[\w.-]{0,63}$/, { message: "must be a name or a number" }),
)

const SeccompProfile = Schema.Struct({
  type: Schema.optionalKey(Choice("default", "RuntimeDefault", "unconfined", "localhost")),
  localhostProfile: Schema.optionalKey(AbsolutePath),
}).check(
  between(({ type, localhostProfile }, fault) => {
    if ((type === "localhost") !== (localhostProfile !== undefined))
      fault("is required when type is localhost, and only then", "localhostProfile")
  }),
)

export const SecurityContext = Schema.Struct({
  seccompProfile: Schema.optionalKey(SeccompProfile),
  capAdd: Schema.optionalKey(Capabilities),
  capDrop: Schema.optionalKey(Capabilities),
  privileged: Schema.optionalKey(Schema.Boolean),
})
export type SecurityContext = typeof SecurityContext.Type

export const ProcessSecurityContext = Schema.Struct({
  user: Schema.optionalKey(Account),
  group: Schema.optionalKey(Account),
  readOnlyFS: Schema.optionalKey(Schema.Boolean),
  capabilities: Schema.optionalKey(Capabilities),
  allowedSyscalls: Schema.optionalKey(Syscalls),
  deniedSyscalls: Schema.optionalKey(Syscalls),
})

export const weakensIsolation = ({ privileged, capAdd = [], seccompProfile }: SecurityContext = {}): boolean =>
  privileged === true ||
  capAdd.length > 0 ||
  seccompProfile?.type === "unconfined" ||
  seccompProfile?.type === "localhost"
