import { envelope } from "../core/envelope.ts"
import type { Policy } from "./model.ts"
import { type PolicyRule, RESOURCES, type Verb } from "./policy-spec.ts"

const READ: readonly Verb[] = ["get", "list", "watch"]
const WRITE: readonly Verb[] = ["create", "update", "delete"]

const allow = (verbs: PolicyRule["verbs"], resources: readonly PolicyRule["resource"][]): PolicyRule[] =>
  resources.map((resource) => ({ resource, verbs }))

const { deployed, derived, cluster } = RESOURCES

const builtIn = (name: string, description: string, ...rules: PolicyRule[][]): [string, Policy] => [
  name,
  {
    ...envelope(name, { namespace: "", name }, { index: 0, time: 0 }),
    spec: { name, description, rules: rules.flat() },
  },
]

type Resources = readonly PolicyRule["resource"][]

/** InnerStack's `NAME:ro` and `NAME:rw`. */
function scope(
  name: string,
  what: string,
  own: Resources,
  seen: Resources,
  ...more: PolicyRule[][]
): [string, Policy][] {
  const reading = allow(READ, [...own, ...seen])
  return [
    builtIn(`${name}-ro`, `Read ${what}`, reading),
    builtIn(`${name}-rw`, `Read and change ${what}`, reading, allow(WRITE, own), ...more),
  ]
}

const SCOPES = [
  ...scope("zone", "namespaces", ["namespaces"], ["network", "storageclasses"]),
  ...scope("host", "nodes", ["nodes"], []),
  ...scope(
    "app",
    "apps and their catalogue",
    ["apps", "appspecs", "releases", "services", "secrets", "configmaps", "volumes"],
    ["instances", "logs", "namespaces"],
    allow(["scale"], ["services"]),
    allow(["create"], ["namespaces"]),
  ),
  ...scope("ingress", "gateways and routes", ["gateways", "routes"], []),
  builtIn(
    "ingress-deploy-ro",
    "Read routes and where they lead",
    allow(READ, ["gateways", "routes", "services", "instances"]),
  ),
  ...scope("pkg", "packages", ["packages"], []),
]

/** They are code and not rows, so that they take in the kinds of a later version. */
export const BUILT_IN_POLICIES: ReadonlyMap<string, Policy> = new Map([
  builtIn("root", "Everything", allow(["*"], ["*"])),
  builtIn("admin", "Everything", allow(["*"], ["*"])),
  builtIn("readonly", "Read workloads and the cluster", allow(READ, [...deployed, ...derived, ...cluster])),
  builtIn(
    "readwrite",
    "Read, change and enter unprivileged workloads",
    allow(READ, [...deployed, ...derived, ...cluster]),
    allow(WRITE, [...deployed, "instances", "functionruns", "namespaces"]),
    allow(WRITE, ["alertrules", "savedviews"]),
    allow(WRITE, ["appspecs"]),
    allow(["scale", "exec"], ["services"]),
    allow(["use"], ["secrets"]),
  ),
  builtIn(
    "cast",
    "Deploy and prune unprivileged workloads",
    allow([...READ, ...WRITE], deployed),
    allow(READ, derived),
    allow([...READ, "create", "update"], ["namespaces"]),
    allow(["scale"], ["services"]),
    allow(["use"], ["secrets"]),
  ),
  ...SCOPES,
])
