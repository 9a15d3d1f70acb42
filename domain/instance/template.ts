import * as Schema from "effect/Schema"
import { Choice, MapOf, Name, NonEmptyText, Port, rule, Text, withDefault } from "../core/fields.ts"

export const RuntimeName = Choice("container", "process")
export type RuntimeName = typeof RuntimeName.Type

export const ServicePort = Schema.Struct({
  name: Name,
  port: Port,
  targetPort: Schema.optionalKey(Port),
  protocol: withDefault(Choice("tcp", "udp"), "tcp"),
  hostPort: Schema.optionalKey(Port),
}).annotate({ unsupported: ["hostIP"] })
export type ServicePort = typeof ServicePort.Type

const ImageReference = Schema.String.check(
  Schema.isPattern(
    /^(?=.{1,512}$)([a-zA-Z0-9.-]+(:\d+)?\/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?(@sha256:[a-f0-9]{64})?$/,
    {
      message: "must be an image reference, such as nginx:1.27 or registry.example.com/team/app:v2",
    },
  ),
)

const AbsolutePath = Text.check(rule((path: string) => path.startsWith("/"), "must be an absolute path"))

const ProcessSpec = Schema.Struct({
  command: NonEmptyText,
  args: Schema.optionalKey(Schema.Array(Text)),
  workingDir: Schema.optionalKey(AbsolutePath),
}).annotate({ unsupported: ["securityContext"] })

/** All that a node needs to run an instance. A change to any of it replaces the instances. */
export const Template = Schema.Struct({
  runtime: Schema.optionalKey(RuntimeName),
  image: Schema.optionalKey(ImageReference),
  imagePull: Schema.optionalKey(Choice("always", "missing", "never")),
  command: Schema.optionalKey(NonEmptyText),
  args: Schema.optionalKey(Schema.Array(Text)),
  process: Schema.optionalKey(ProcessSpec),
  env: Schema.optionalKey(
    MapOf(/^[!-<>-~]+$/, "is not a variable name: use printable ASCII without spaces or '='", Text),
  ),
  ports: Schema.optionalKey(Schema.Array(ServicePort)),
  /** Never replace an instance until it is known to have stopped. */
  atMostOne: Schema.optionalKey(Schema.Boolean),
})
export type Template = typeof Template.Type

export const runtimeOf = (template: Template): RuntimeName =>
  template.runtime ?? (template.process ? "process" : "container")

export const targetPortOf = (port: ServicePort): number => port.targetPort ?? port.port

/** The node's own ports that an instance takes, as `8080/tcp`. A process listens on the node itself. */
export const hostPortsOf = (template: Template): string[] =>
  (template.ports ?? []).flatMap((port) => {
    const taken = runtimeOf(template) === "process" ? targetPortOf(port) : port.hostPort
    return taken === undefined ? [] : [`${taken}/${port.protocol}`]
  })

const CONTAINER_ONLY = ["image", "imagePull", "command", "args"] as const

/** Faults that lie between fields. */
export function templateFaults(template: Template): Schema.FilterIssue[] {
  const faults: Schema.FilterIssue[] = []
  const fault = (issue: string, ...path: PropertyKey[]): void => void faults.push({ path, issue })
  const isProcess = runtimeOf(template) === "process"
  if (isProcess) {
    if (!template.process) fault("is required when runtime is process", "process")
    for (const key of CONTAINER_ONLY)
      if (key in template) fault("is for containers; a process takes process.command and process.args", key)
  } else {
    if (template.image === undefined) fault("is required, unless the service has a process", "image")
    if (template.process) fault("cannot be used when runtime is container", "process")
  }
  const seen = new Set<string>()
  const repeats = (value: string): boolean => seen.size === seen.add(value).size
  for (const [at, port] of template.ports?.entries() ?? []) {
    if (repeats(`name ${port.name}`)) fault("is used by an earlier port", "ports", at, "name")
    if (repeats(`port ${port.port}/${port.protocol}`)) fault("is used by an earlier port", "ports", at, "port")
    if (port.hostPort === undefined) continue
    if (repeats(`host ${port.hostPort}/${port.protocol}`)) fault("is used by an earlier port", "ports", at, "hostPort")
    if (isProcess && port.hostPort !== targetPortOf(port))
      fault("must be the port that the process listens on, or be left out", "ports", at, "hostPort")
  }
  return faults
}
