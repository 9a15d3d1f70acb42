import * as Schema from "effect/Schema"
import { type Envelope, envelope } from "../core/envelope.ts"
import { between, Choice, Labels, Name, NonEmptyText, Text } from "../core/fields.ts"
import { Table } from "../core/table.ts"
import { HostPath, Parameters, ReclaimPolicy } from "./mount-spec.ts"

const optional = Schema.optionalKey

export const DRIVERS = ["local", "local-host", "docker"] as const
export type DriverName = (typeof DRIVERS)[number]

/** Rune's cloud drivers, and the Docker volume plugins for the same disks. */
const CLOUD_PLUGINS: ReadonlyMap<string, string> = new Map([
  ["do-volume", "rexray/dobs"],
  ["aws-ebs", "rexray/ebs"],
  ["gce-pd", "rexray/gcepd"],
  ["hcloud-volume", "costela/docker-volume-hetzner"],
])

function flawInDriver(name: string): string | undefined {
  if (DRIVERS.some((driver) => driver === name)) return undefined
  const plugin = CLOUD_PLUGINS.get(name)
  return plugin
    ? `${name} is not built in; install Docker's volume plugin, and write driver: docker, parameters: {driver: ${plugin}, shared: true}`
    : `must be one of ${DRIVERS.join(", ")}`
}

const Driver = Schema.String.check(Schema.makeFilter(flawInDriver)).pipe(Schema.decodeTo(Schema.Literals(DRIVERS)))

const Expression = Schema.Struct({
  key: NonEmptyText,
  operator: Choice("In", "NotIn", "Exists", "DoesNotExist"),
  values: optional(Schema.Array(Text)),
}).check(
  between(({ operator, values = [] }, fault) => {
    if (operator.endsWith("In") !== values.length > 0) fault("is required with In and NotIn, and only then", "values")
  }),
)

const Topology = Schema.Struct({ matchLabels: optional(Labels), matchExpressions: optional(Schema.Array(Expression)) })

const OWN_PARAMETERS: Readonly<Record<DriverName, readonly string[] | undefined>> = {
  local: [],
  "local-host": ["hostPath", "createIfMissing", "node"],
  docker: undefined,
}

/** The first parameter that a driver cannot take, and why. */
export function flawInParameters(driver: DriverName, parameters: Parameters = {}): [string, string] | undefined {
  for (const [key, value] of Object.entries(parameters)) {
    const known = OWN_PARAMETERS[driver]
    if (known && !known.includes(key))
      return [key, `is not a parameter of the ${driver} driver, which has ${known.join(", ") || "none"}`]
    if (["createIfMissing", "shared"].includes(key) && !["true", "false"].includes(value))
      return [key, "must be true or false"]
    if (known && key === "hostPath" && !Schema.is(HostPath)(value))
      return [key, "must be an absolute path with no .. in it"]
  }
  return undefined
}

export const StorageClassSpec = Schema.Struct({
  name: Name,
  labels: optional(Labels),
  driver: Driver,
  parameters: optional(Parameters),
  reclaimPolicy: optional(ReclaimPolicy),
  /** A node must match one of them. */
  allowedTopologies: optional(Schema.Array(Topology)),
  default: optional(Schema.Boolean),
}).check(
  between(({ driver, parameters }, fault) => {
    const flaw = driver && flawInParameters(driver, parameters)
    if (flaw) fault(flaw[1], "parameters", flaw[0])
  }),
)
export type StorageClassSpec = typeof StorageClassSpec.Type

export interface StorageClass extends Envelope {
  readonly spec: StorageClassSpec
}

export type StorageClassEvent =
  | { type: "StorageClassCreated"; id: string; spec: StorageClassSpec }
  | { type: "StorageClassUpdated"; spec: StorageClassSpec }
  | { type: "StorageClassDeleted"; name: string }

/** A class that is cast under one of these names takes its place. */
export const BUILT_IN_CLASSES: ReadonlyMap<string, StorageClass> = new Map(
  DRIVERS.map((name) => [
    name,
    { ...envelope(name, { namespace: "", name }, { index: 0, time: 0 }), spec: { name, driver: name } },
  ]),
)

export function admits({ allowedTopologies = [] }: StorageClassSpec, labels: Labels): boolean {
  const holds = ({ key, operator, values = [] }: typeof Expression.Type): boolean => {
    const isThere = Object.hasOwn(labels, key) && (values.length === 0 || values.includes(labels[key] ?? ""))
    return isThere === (operator === "In" || operator === "Exists")
  }
  const matches = ({ matchLabels = {}, matchExpressions = [] }: typeof Topology.Type): boolean =>
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && matchExpressions.every(holds)
  return allowedTopologies.length === 0 || allowedTopologies.some(matches)
}

/** The runefile's `storage` keys that hold for the whole cluster. */
export const StorageSettings = Schema.Struct({
  defaultClass: optional(Name),
  preserveOnDelete: optional(Schema.Boolean),
  allowCreateMissing: optional(Schema.Boolean),
  hostPathAllowlist: optional(Schema.Array(HostPath)),
})
export type StorageSettings = typeof StorageSettings.Type

export const ALLOWLIST_KEY = "storage.drivers.local-host.hostPathAllowlist"

export const storageClasses = Table.empty({
  key: ({ name }: StorageClass) => name,
  indexes: { default: ({ spec }) => (spec.default ? "" : undefined) },
})
