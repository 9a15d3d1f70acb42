import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { ServiceAccountSpec, UserSpec } from "./access/model.ts"
import type { PolicySpec } from "./access/policy-spec.ts"
import { appDeciders } from "./cast/app.ts"
import { Cast, type CastTerms } from "./cast/cast.ts"
import { errandDeciders } from "./cast/errands.ts"
import { releaseDeciders } from "./cast/release.ts"
import type { ConfigmapSpec, SecretSpec } from "./config/model.ts"
import { type Decoder, decoder, suggest } from "./core/decode.ts"
import { accept, decider, type Rules, type Tagged } from "./decider.ts"
import type { FunctionSpec } from "./function/function-spec.ts"
import type { GatewaySpec } from "./ingress/gateway-spec.ts"
import type { RouteSpec } from "./ingress/route-spec.ts"
import type { JobSpec } from "./job/job-spec.ts"
import { SUBJECT_DECIDERS } from "./kinds.ts"
import type { NamespaceSpec } from "./namespace/model.ts"
import type { ChannelSpec } from "./observe/channel-spec.ts"
import type { AlertRuleSpec, SavedViewSpec } from "./observe/model.ts"
import type { RegistrySpec } from "./registry/model.ts"
import type { SecretsEngineSpec } from "./rotation/rotation-spec.ts"
import type { ServiceSpec } from "./service/model.ts"
import type { StackSpec } from "./stack/stack-spec.ts"
import type { StorageClassSpec } from "./volume/class-model.ts"
import type { VolumeSpec } from "./volume/model.ts"

/** Specs by plural. */
export interface Resources {
  readonly channels?: readonly ChannelSpec[]
  readonly alertrules?: readonly AlertRuleSpec[]
  readonly savedviews?: readonly SavedViewSpec[]
  readonly policies?: readonly PolicySpec[]
  readonly users?: readonly UserSpec[]
  readonly serviceaccounts?: readonly ServiceAccountSpec[]
  readonly namespaces?: readonly NamespaceSpec[]
  readonly configmaps?: readonly ConfigmapSpec[]
  readonly functions?: readonly FunctionSpec[]
  readonly secretsengines?: readonly SecretsEngineSpec[]
  readonly secrets?: readonly SecretSpec[]
  readonly registries?: readonly RegistrySpec[]
  readonly stacks?: readonly StackSpec[]
  readonly jobs?: readonly JobSpec[]
  readonly storageclasses?: readonly StorageClassSpec[]
  readonly volumes?: readonly VolumeSpec[]
  readonly services?: readonly ServiceSpec[]
  readonly gateways?: readonly GatewaySpec[]
  readonly routes?: readonly RouteSpec[]
}

export { CASTABLE_KINDS } from "./cast/cast.ts"

/** Undoes the entry that is its cause. A server works out the commands, and the user needs the rights to each. */
const Revert = decider(
  "Revert",
  { commands: Schema.Array(Schema.Struct({ type: Schema.String })) },
  { from: () => [], isRouted: true, before: (_, { commands }) => commands, decide: () => accept() },
)

const TYPED_DECIDERS = [...SUBJECT_DECIDERS, ...releaseDeciders, ...errandDeciders, ...appDeciders]

type SubjectSchema = (typeof TYPED_DECIDERS)[number]["schema"]

/** A command with its defaults filled in. */
export type Command = SubjectSchema["Type"] | ({ readonly type: "Cast" } & Resources & CastTerms)

/** A command as a caller may write it. */
export type CommandInput = SubjectSchema["Encoded"] | ({ readonly type: "Cast" } & Resources & CastTerms)

/** A decider with the type of its command forgotten, once that command has been decoded. */
export interface AnyDecider extends Rules<Tagged> {
  readonly type: string
  readonly schema: Schema.Struct<Schema.Struct.Fields> & Schema.ConstraintDecoder<Tagged>
}

export const DECIDERS: ReadonlyMap<string, AnyDecider> = new Map(
  [...TYPED_DECIDERS, Cast, Revert].map((one) => [one.type, one as unknown as AnyDecider]),
)

export const senderOf = (one: AnyDecider): "user" | "node" | "system" =>
  typeof one.from === "function" ? "user" : one.from

/** The commands that one kind of sender may write out itself. */
export const writtenBy = (sender: "user" | "node"): AnyDecider[] =>
  [...DECIDERS.values()].filter((one) => senderOf(one) === sender && !one.isRouted)

/** Decodes the commands that one kind of sender may submit. */
export function commandDecoder(sender: "user" | "node"): Decoder<Command> {
  const decoders = new Map(writtenBy(sender).map(({ type, schema }) => [type, decoder(schema)]))
  return (input) => {
    const type = typeof input === "object" && input !== null && "type" in input ? String(input.type) : ""
    const decode = decoders.get(type) as Decoder<Command> | undefined
    if (decode) return decode(input)
    return Result.fail([{ path: ["type"], message: `is not a command; ${suggest(type, [...decoders.keys()])}` }])
  }
}
