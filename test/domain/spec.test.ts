import * as Result from "effect/Result"
import { expect, it } from "vitest"
import { decoder, explain, parseBytes, parseCpu, ServiceSpec } from "../../domain/index.ts"
import { reachesHost } from "../../domain/instance/needs-spec.ts"

const decode = (spec) => decoder(ServiceSpec)({ name: "web", image: "app", ...spec })
const mount = (name, mountPath) => ({ name, mountPath })
const step = { name: "migrate", image: "app", command: "migrate" }

it.each([
  [
    { secretMounts: [mount("a", "/etc/app")], configmapMounts: [mount("b", "/etc//app/")] },
    "configmapMounts[0].mountPath clashes with another mount's path",
  ],
  [
    { secretMounts: [mount("a", "/etc/app/keys")], configmapMounts: [mount("b", "/etc/app")] },
    "secretMounts[0].mountPath clashes with another mount's path",
  ],
  [
    { secretMounts: [mount("a", "/proc/self")] },
    "secretMounts[0].mountPath is a system path, which cannot be mounted over",
  ],
  [{ tmpfs: ["/tmp/../sys"] }, "tmpfs[0] must be below / and have no .. in it"],
  [
    { secretMounts: [{ ...mount("a", "/a"), items: [{ key: "k", path: "../x" }] }] },
    "secretMounts[0].items[0].path must be a relative path, with no . or .. in it",
  ],
  [{ resources: { memory: { request: "1Gi", limit: "1G" } } }, "resources.memory.request must not be above the limit"],
  [{ resources: { memory: { limit: "512" } } }, "resources.memory.limit must be at least 6Mi"],
  [{ health: { liveness: { type: "http" } } }, "health.liveness.port is required for a probe of type http"],
  [
    { health: { liveness: { type: "tcp", port: 80, path: "/" } } },
    "health.liveness.path is not for a probe of type tcp",
  ],
  [{ env: { A: "{{ secret: db }}" } }, expect.stringContaining("env.A has a malformed reference")],
  [{ initSteps: [step, step] }, "initSteps[1].name is used by an earlier step"],
  [
    { initSteps: [{ ...step, secretMounts: ["a"] }] },
    "initSteps[0].secretMounts[0] is not one of the service's secretMounts",
  ],
  [
    { initSteps: [{ ...step, runIf: { type: "fileMissing" } }] },
    "initSteps[0].runIf.path is required when type is fileMissing, and only then",
  ],
  [{ registry: { auth: { username: "me" } } }, "registry.auth.password is required for basic credentials"],
  [{ mode: "global", scale: 2 }, "scale must be 1, or 0 to stop it, when mode is global"],
  [{ ulimits: { nofile: { soft: 2, hard: 1 } } }, "ulimits.nofile.soft must not be above the hard limit"],
  [
    {
      ports: [
        { name: "a", port: 80 },
        { name: "b", port: 80, targetPort: 81 },
      ],
    },
    "ports[1].port is used by an earlier port",
  ],
])("%j is refused", (spec, message) => expect(decode(spec).failure.map(explain)).toEqual([message]))

it.each([
  {
    ports: [
      { name: "http", port: 80 },
      { name: "metrics", port: 80 },
    ],
  },
  { tmpfs: ["/run"], secretMounts: [mount("a", "/run/secrets")] },
  { env: { TEMPLATE: "{{ .Name }}", DSN: "pg://{{secret:db.prod.rune/user}}:{{ rune://secret/prod/db/pass }}@db" } },
  { envFrom: ["secret:a", "{{configmap:b.prod.rune}}", { secret: "c", prefix: "C_" }] },
])("%j is accepted", (spec) => expect(Result.isSuccess(decode(spec))).toBe(true))

it("quantities mean what they do in Rune", () => {
  expect(["100m", "0.5", "2", "1.1", "1.5m", "-1", ""].map(parseCpu)).toEqual([
    100,
    500,
    2_000,
    1_100,
    undefined,
    undefined,
    undefined,
  ])
  expect(["512m", "512MB", "512mi", "1.5Gi", "7", "9000Ei", "Mi"].map(parseBytes)).toEqual([
    512e6,
    512e6,
    2 ** 29,
    1.5 * 2 ** 30,
    7,
    undefined,
    undefined,
  ])
})

it("whatever reaches the host is known to", () => {
  const reaching = [
    { securityContext: { privileged: true } },
    { securityContext: { capAdd: ["NET_ADMIN"] } },
    { initSteps: [{ ...step, securityContext: { seccompProfile: { type: "Unconfined" } } }] },
    { ports: [{ name: "a", port: 80, hostPort: 80 }] },
    { health: { readiness: { type: "tcp", port: 22, host: "10.0.0.1" } } },
    { registry: { auth: { helper: "pass" } } },
  ]
  const harmless = [{}, { securityContext: { capDrop: ["ALL"] }, ports: [{ name: "a", port: 80 }] }]
  expect([...reaching, ...harmless].filter((spec) => reachesHost(decode(spec).success))).toEqual(reaching)
})
