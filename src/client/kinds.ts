import type { CommandInput, Resources } from "../../domain/commands.ts"
import type { Plural } from "../../domain/kinds.ts"

export interface KindFacts {
  readonly name: string
  readonly aliases: readonly string[]
  readonly namespaced: boolean
  readonly apply?: CommandInput["type"]
  readonly deletion: CommandInput["type"]
  /** Its deletion takes `force`. */
  readonly forcible?: true
}

const FACTS = {
  namespaces: {
    name: "namespace",
    aliases: ["ns"],
    namespaced: false,
    apply: "ApplyNamespace",
    deletion: "DeleteNamespace",
    forcible: true,
  },
  configmaps: {
    name: "configmap",
    aliases: ["config", "configs", "cm"],
    namespaced: true,
    apply: "ApplyConfigmap",
    deletion: "DeleteConfigmap",
  },
  functions: {
    name: "function",
    aliases: ["fn"],
    namespaced: true,
    apply: "ApplyFunction",
    deletion: "DeleteFunction",
  },
  functionruns: { name: "functionrun", aliases: [], namespaced: true, deletion: "DeleteFunctionRun" },
  secretsengines: {
    name: "secretsengine",
    aliases: ["engine", "engines"],
    namespaced: true,
    apply: "ApplySecretsEngine",
    deletion: "DeleteSecretsEngine",
  },
  secrets: { name: "secret", aliases: [], namespaced: true, apply: "ApplySecret", deletion: "DeleteSecret" },
  registries: { name: "registry", aliases: [], namespaced: false, apply: "ApplyRegistry", deletion: "DeleteRegistry" },
  packages: { name: "package", aliases: ["pkg"], namespaced: false, deletion: "DeletePackage" },
  storageclasses: {
    name: "storageclass",
    aliases: ["sc"],
    namespaced: false,
    apply: "ApplyStorageClass",
    deletion: "DeleteStorageClass",
  },
  volumes: { name: "volume", aliases: ["vol"], namespaced: true, apply: "ApplyVolume", deletion: "DeleteVolume" },
  snapshots: { name: "snapshot", aliases: ["snap"], namespaced: true, deletion: "DeleteSnapshot" },
  stacks: { name: "stack", aliases: [], namespaced: true, apply: "ApplyStack", deletion: "DeleteStack" },
  jobs: { name: "job", aliases: [], namespaced: true, apply: "ApplyJob", deletion: "DeleteJob" },
  jobruns: { name: "jobrun", aliases: [], namespaced: true, deletion: "DeleteJobRun" },
  services: { name: "service", aliases: ["svc"], namespaced: true, apply: "ApplyService", deletion: "DeleteService" },
  gateways: { name: "gateway", aliases: ["gw"], namespaced: true, apply: "ApplyGateway", deletion: "DeleteGateway" },
  routes: { name: "route", aliases: [], namespaced: true, apply: "ApplyRoute", deletion: "DeleteRoute" },
  instances: { name: "instance", aliases: ["inst"], namespaced: true, deletion: "DeleteInstance" },
  releases: { name: "release", aliases: [], namespaced: true, deletion: "UninstallRelease" },
  apps: { name: "app", aliases: [], namespaced: true, deletion: "DestroyApp" },
  appspecs: { name: "appspec", aliases: [], namespaced: false, deletion: "DeleteAppSpec" },
  nodes: { name: "node", aliases: [], namespaced: false, deletion: "RemoveNode", forcible: true },
  channels: { name: "channel", aliases: [], namespaced: false, apply: "ApplyChannel", deletion: "DeleteChannel" },
  alertrules: {
    name: "alertrule",
    aliases: ["alert", "alerts"],
    namespaced: false,
    apply: "ApplyAlertRule",
    deletion: "DeleteAlertRule",
  },
  savedviews: {
    name: "savedview",
    aliases: ["view", "views"],
    namespaced: false,
    apply: "ApplySavedView",
    deletion: "DeleteSavedView",
  },
  policies: { name: "policy", aliases: [], namespaced: false, apply: "ApplyPolicy", deletion: "DeletePolicy" },
  users: { name: "user", aliases: [], namespaced: false, apply: "ApplyUser", deletion: "DeleteUser" },
  serviceaccounts: {
    name: "serviceaccount",
    aliases: ["sa"],
    namespaced: false,
    apply: "ApplyServiceAccount",
    deletion: "DeleteServiceAccount",
  },
  tokens: { name: "token", aliases: [], namespaced: false, deletion: "RevokeToken" },
  jointokens: { name: "jointoken", aliases: [], namespaced: false, deletion: "RevokeJoinToken" },
} as const

/** What a caller needs of the domain's `KINDS`, without the time it takes to load them. A test keeps the two equal. */
export const KIND_FACTS: Readonly<Record<Plural, KindFacts>> = FACTS

/** A spec as a caller may write it, with its defaults left out. */
export type SpecOf<Kind extends keyof Resources> =
  Extract<CommandInput, { readonly type: (typeof FACTS)[Kind]["apply"] }> extends {
    readonly spec: infer Spec extends object
  }
    ? Spec
    : never
