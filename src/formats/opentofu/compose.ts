import { stringify } from "yaml"
import { block, Code, fileOf, secretVariable, template } from "./blocks.ts"
import { type Container, forerunnersOf, type Pieces, variablesIn } from "./containers.ts"

const COMPOSE =
  'compose() { if docker compose version >/dev/null 2>&1; then docker compose "$@"; else docker-compose "$@"; fi; }'

/** Compose fills in `$` in every value. */
class Interpolated {
  constructor(readonly pieces: Pieces) {}
}

const literal = (text: string): string => text.split("$").join("$$")

function textOf(_key: unknown, value: unknown): unknown {
  if (value instanceof Interpolated)
    return value.pieces.map((piece) => (typeof piece === "string" ? literal(piece) : `\${${piece.variable}?}`)).join("")
  return typeof value === "string" ? literal(value) : value
}

const configName = ({ name }: Container, at: number): string => `${name}-file-${at}`
const digestVariable = ({ name }: Container): string => `files_${name.replaceAll("-", "_")}`

const unlessEmpty = <Value extends object>(value: Value): Value | undefined =>
  Object.keys(value).length > 0 ? value : undefined

function serviceOf(container: Container, all: readonly Container[]): object {
  const { spec, limits, files } = container
  const conditions = forerunnersOf(container, all).map(([{ name }, mustBeHealthy]) => [
    name,
    { condition: mustBeHealthy ? "service_healthy" : "service_started" },
  ])
  // Compose replaces a container when its labels change, and not when the content of its files does.
  const digest = files.length > 0 && { "rune.io/files": new Interpolated([{ variable: digestVariable(container) }]) }
  return {
    image: spec.image,
    pull_policy: spec.imagePull,
    hostname: container.name.slice(0, 63),
    entrypoint: container.entrypoint,
    command: spec.args,
    user: spec.user,
    working_dir: spec.workingDir,
    environment: Object.fromEntries(container.env.map(([name, pieces]) => [name, new Interpolated(pieces)])),
    labels: unlessEmpty({ ...spec.labels, ...digest }),
    configs: unlessEmpty(files.map(([target], at) => ({ source: configName(container, at), target }))),
    networks: { default: { aliases: container.aliases } },
    ports: unlessEmpty(
      container.ports.map(({ ip, external, internal, protocol }) => `${ip}:${external}:${internal}/${protocol}`),
    ),
    volumes: unlessEmpty(container.mounts),
    tmpfs: unlessEmpty(container.tmpfs.map((pair) => pair.join(":"))),
    read_only: spec.readOnlyRoot,
    shm_size: limits.shm,
    cpus: limits.cpus,
    cpu_shares: limits.cpuShares,
    mem_limit: limits.memory,
    memswap_limit: limits.memory,
    mem_reservation: limits.memoryReservation,
    ulimits: unlessEmpty(Object.fromEntries(container.ulimits.map(({ name, ...limit }) => [name, limit]))),
    privileged: spec.securityContext?.privileged,
    cap_add: spec.securityContext?.capAdd,
    cap_drop: spec.securityContext?.capDrop,
    healthcheck: container.healthcheck,
    depends_on: unlessEmpty(Object.fromEntries(conditions)),
    restart: container.restart,
    stop_signal: spec.stopSignal,
    stop_grace_period: `${container.stopSeconds}s`,
  }
}

function composeFileOf(project: string, containers: readonly Container[]): string {
  const volumes = containers.flatMap(({ mounts }) => mounts).filter(({ type }) => type === "volume")
  const configs = containers.flatMap((container) =>
    container.files.map(([, pieces], at) => [configName(container, at), { content: new Interpolated(pieces) }]),
  )
  const file = {
    name: project,
    services: Object.fromEntries(containers.map((one) => [one.name, serviceOf(one, containers)])),
    volumes: unlessEmpty(Object.fromEntries(volumes.map(({ source }) => [source, { name: source }]))),
    configs: unlessEmpty(Object.fromEntries(configs)),
  }
  return stringify(JSON.parse(JSON.stringify(file, textOf)), { lineWidth: 0, compat: "yaml-1.1" })
}

/** Two resources, so that a change runs `up` again and only a destroy runs `down`. It needs no provider. */
export function composeRoot(project: string, containers: readonly Container[]): Record<string, string> {
  const variables = variablesIn(containers)
  const digests = containers
    .filter(({ files }) => files.length > 0)
    .map((one) => [
      digestVariable(one),
      new Code(`sha256(${template(one.files.flatMap(([, pieces]) => [...pieces, "\n"])).text})`),
    ])
  const inputs = Object.fromEntries([...variables.map((name) => [name, new Code(`var.${name}`)]), ...digests])
  const running = (command: string, attributes: object): string =>
    block('provisioner "local-exec"', {
      ...attributes,
      command: `${COMPOSE}; compose --project-name ${project} ${command}`,
    })
  const triggers = [
    new Code(`filesha256("\${path.module}/compose.yaml")`),
    new Code("sha256(jsonencode(local.inputs))"),
  ]
  const main = fileOf(
    ...variables.map(secretVariable),
    block("locals", { inputs }),
    block('resource "terraform_data" "down"', {}, running("down", { when: new Code("destroy"), working_dir: "/" })),
    block(
      'resource "terraform_data" "up"',
      { triggers_replace: triggers, depends_on: [new Code("terraform_data.down")] },
      running("--file compose.yaml up --detach --remove-orphans", {
        working_dir: new Code("path.module"),
        environment: new Code("local.inputs"),
      }),
    ),
  )
  return { "main.tf": main, "compose.yaml": composeFileOf(project, containers) }
}
