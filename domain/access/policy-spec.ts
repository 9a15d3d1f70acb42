import * as Schema from "effect/Schema"
import { Name, Text } from "../core/fields.ts"

export const VERBS = [
  "get",
  "list",
  "watch",
  "create",
  "update",
  "delete",
  "scale",
  "exec",
  "port-forward",
  "use",
  "reveal",
  "privileged",
  "set-default",
] as const
export type Verb = (typeof VERBS)[number]

/** Each resource is in one group, which settles what the built-in policies may do with it. */
export const RESOURCES = {
  /** What a deployment creates and prunes. */
  deployed: [
    "services",
    "jobs",
    "secrets",
    "configmaps",
    "functions",
    "volumes",
    "snapshots",
    "releases",
    "apps",
    "gateways",
    "routes",
    "secretsengines",
    "stacks",
  ],
  /** What comes of a deployment. */
  derived: ["instances", "jobruns", "logs", "functionruns"],
  cluster: [
    "namespaces",
    "nodes",
    "storageclasses",
    "packages",
    "appspecs",
    "network",
    "health",
    "audit",
    "metrics",
    "alertrules",
    "savedviews",
  ],
  /** No built-in policy but `root` and `admin` reaches these. */
  admin: ["users", "serviceaccounts", "policies", "tokens", "jointokens", "registries", "channels", "admin"],
} as const

export const VerbOrAll = Schema.Literals([...VERBS, "*"])
export const ResourceOrAll = Schema.Literals([...Object.values(RESOURCES).flat(), "*"])

/** Bounded, since rights are looked up on every call. */
export const atMost = (limit: number): ReturnType<typeof Schema.isMaxLength> =>
  Schema.isMaxLength(limit, { message: `must have at most ${limit} items` })

export const PolicyRule = Schema.Struct({
  resource: ResourceOrAll,
  verbs: Schema.Array(VerbOrAll).check(Schema.isMinLength(1, { message: "must not be empty" }), atMost(32)),
  /** Without one, or with an empty one or `*`, the rule holds in the whole cluster. */
  namespace: Schema.optionalKey(Schema.Union([Name, Schema.Literals(["", "*"])])),
})
export type PolicyRule = typeof PolicyRule.Type

export const PolicySpec = Schema.Struct({
  name: Name,
  description: Schema.optionalKey(Text),
  rules: Schema.Array(PolicyRule).check(atMost(128)),
})
export type PolicySpec = typeof PolicySpec.Type
