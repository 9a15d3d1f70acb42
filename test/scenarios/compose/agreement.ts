import { execFileSync } from "node:child_process"
import { posix } from "node:path"
import { parseDuration } from "../../../domain/core/duration.ts"
import { parseBytes, parseCpu } from "../../../domain/core/quantity.ts"
import { slug } from "../../../src/formats/compose/names.ts"
import { RUNE } from "../../support/rune.ts"

const run = (command, args, cwd, env) =>
  execFileSync(command, args, {
    cwd,
    env: { PATH: process.env.PATH, HOME: "/home/me", ...env },
    encoding: "utf8",
    stdio: "pipe",
  })

const number = (text) => (text === undefined ? undefined : Number(text))

function fromCompose(service, { volumes }) {
  const { healthcheck: { test: [form, ...test] = [], interval, disable } = {}, deploy } = service
  const limits = deploy?.resources?.limits
  return {
    image: service.build ? "built" : service.image,
    argv: [...(service.entrypoint ?? []), ...(service.command ?? [])],
    env: Object.fromEntries(Object.entries(service.environment ?? {}).filter(([, value]) => value !== null)),
    labels: service.labels ?? {},
    user: service.user,
    ports: (service.ports ?? [])
      .map((one) => `${one.host_ip ?? "0.0.0.0"}:${one.published ?? "auto"}:${one.target}/${one.protocol}`)
      .sort(),
    mounts: (service.volumes ?? [])
      .map(
        ({ type, source, target, read_only }) =>
          `${source && (type === "bind" ? source : slug(volumes[source].name))} ${posix.resolve(target)} ${!read_only}`,
      )
      .sort(),
    files: [
      ...(service.secrets ?? []).map(({ source, target = source }) => posix.resolve("/run/secrets", target)),
      ...(service.configs ?? []).map(({ source, target = source }) => posix.resolve("/", target)),
    ].sort(),
    needs: Object.keys(service.depends_on ?? {})
      .map((key) => slug(key))
      .sort(),
    check: form && form !== "NONE" && !disable ? [test, parseDuration(interval ?? "30s") / 1000] : undefined,
    scale: deploy?.replicas ?? service.scale ?? 1,
    memory: number(limits?.memory ?? service.mem_limit),
    cores: number(limits?.cpus ?? service.cpus),
    hosts: (service.extra_hosts ?? []).map((entry) => entry.replace("=", ":")).sort(),
    dns: service.dns ?? [],
    capabilities: service.cap_add ?? [],
    logging: service.logging,
  }
}

function fromCast(spec, isBuilt) {
  const { container = {}, health, resources, ...template } = spec.template ?? spec
  const { command: test, intervalSeconds } = health?.readiness ?? {}
  return {
    image: isBuilt ? "built" : template.image,
    argv: [template.command ?? [], template.args ?? []].flat(),
    env: template.env ?? {},
    labels: container.labels ?? {},
    user: template.user,
    ports: (template.ports ?? [])
      .filter(({ hostPort }) => hostPort)
      .map((one) => `${one.hostIP}:${one.hostPort}:${one.port}/${one.protocol}`)
      .sort(),
    mounts: (template.volumes ?? [])
      .map((one) => `${one.hostPath ?? one.claim?.name} ${one.mountPath} ${!one.readOnly}`)
      .sort(),
    files: [...(template.secretMounts ?? []), ...(template.configmapMounts ?? [])]
      .map(({ mountPath }) => mountPath)
      .sort(),
    needs: (spec.dependencies ?? []).map(({ service, job }) => service ?? job).sort(),
    check: test && [test[0] === "/bin/sh" ? test.slice(2) : test, intervalSeconds],
    scale: spec.scale ?? 1,
    memory: resources?.memory?.limit && parseBytes(resources.memory.limit),
    cores: resources?.cpu?.limit && parseCpu(resources.cpu.limit) / 1000,
    hosts: (container.extraHosts ?? []).filter((entry) => !entry.endsWith(":self")).sort(),
    dns: container.dnsServers ?? [],
    capabilities: template.securityContext?.capAdd ?? [],
    logging: container.logging,
  }
}

/** What Compose and what `rune import compose` make of a directory, each service in the same terms. */
export function readingsOf(directory, env = {}) {
  // Compose prints what it could read again, so it doubles each dollar sign.
  const config = JSON.parse(
    run("docker-compose", ["config", "--format", "json"], directory, env).replaceAll("$$", () => "$"),
  )
  const { services = [], jobs = [] } = JSON.parse(
    run(process.execPath, [RUNE, "import", "compose", "-o", "json"], directory, env),
  )
  const entries = Object.entries(config.services).map(([key, service]) => [slug(key), service])
  const built = entries.flatMap(([name, { build }]) => (build ? name : []))
  return {
    theirs: Object.fromEntries(entries.map(([name, service]) => [name, fromCompose(service, config)])),
    ours: Object.fromEntries(
      [...services, ...jobs].map((spec) => [spec.name, fromCast(spec, built.includes(spec.name))]),
    ),
  }
}
