// biome-ignore-all lint/suspicious/noTemplateCurlyInString: runefiles have variables
import fc from "fast-check"
import { afterEach, describe, expect, it, vi } from "vitest"
import { parseRunefile } from "../../../src/formats/runefile/read.ts"
import { withRunefile } from "../../../src/node/runefile.ts"

afterEach(() => vi.unstubAllEnvs())

const read = (text, file = "r.yaml", role?) => parseRunefile({ file, text }, role)
const placed = (faults) => faults.map(({ line, column, message }) => `${line}:${column} ${message}`)
const faultsOf = (text, file?, role?) => placed(read(text, file, role).faults)

const YAML = `log: {level: WARN}
server: {http_address: ":9000", tls: {hosts: [api.example]}}
node: {role: "worker, edge"}
resources: {cpu: {default_limit: 1}, memory: {default_request: 64Mi, default_limit: ""}}
failed_instance_retention: {per_service_cap: 2, ttl: 1h, snapshot_log_bytes: 0}
secret: {limits: {max_object_bytes: 10}, encryption: {kek: {source: env}}}
docker:
  log_max_size: 1m
  registries:
    - {name: hub, registry: "https://index.docker.io/v1/", auth: {username: me, password: "a\${PASS}"}}
    - {name: near, registry: "localhost:5000", auth: {type: basic, username: "", password: ""}}
`
const TOML = `log.level = "WARN"
server = { http_address = ":9000", tls.hosts = ["api.example"] }
node.role = "worker, edge"
failed_instance_retention = { per_service_cap = 2, ttl = "1h", snapshot_log_bytes = 0 }
[resources]
cpu.default_limit = 1
memory = { default_request = "64Mi", default_limit = "" }
[secret]
limits.max_object_bytes = 10
encryption.kek.source = "env"
[docker]
log_max_size = "1m"
[[docker.registries]]
name = "hub"
registry = "https://index.docker.io/v1/"
auth = { username = "me", password = "a\${PASS}" }
[[docker.registries]]
name = "near"
registry = "localhost:5000"
`
const FLAGS = { mode: "server", dataDir: "/nowhere", api: [], apiNames: [], labels: {} } as const

it.each([
  ["r.yaml", YAML],
  ["r.toml", TOML],
  ["r.toml", TOML.replaceAll("\n", "\r\n")],
])("makes a node's options from %s", (file, text) => {
  vi.stubEnv("PASS", "$b")
  const runefile = read(text, file)
  expect([runefile.faults, runefile.warnings, runefile.written.log]).toEqual([[], [], { level: "warn" }])
  expect(withRunefile(FLAGS, runefile)).toEqual({
    ...FLAGS,
    api: [{ host: "0.0.0.0", port: 9000 }],
    observability: {},
    apiNames: ["api.example"],
    labels: { "rune.io/role": "edge" },
    clusterKey: { env: "RUNE_MASTER_KEY" },
    runnerSettings: { keptOutputBytes: 0, containerLogBytes: 1e6 },
    settings: {
      endedKept: 2,
      endedTtlMs: 3_600_000,
      defaultResources: { cpu: { limit: "1" }, memory: { request: "64Mi" } },
      secretLimits: { bytes: 10 },
    },
    secrets: [],
    apiKeys: [],
    registries: [
      { name: "hub", registry: "docker.io", auth: { username: "me", password: "a$b" } },
      { name: "near", registry: "localhost:5000" },
    ],
  })
})

it("lets flags win", () => {
  const flags = {
    ...FLAGS,
    api: [{ host: "::1", port: 1 }],
    labels: { "rune.io/role": "x" },
    apiNames: ["other"],
    clusterKey: { file: "k" },
  }
  expect(withRunefile(flags, read(YAML))).toMatchObject(flags)
})

it("leaves the cluster's settings alone unless it speaks of them", () => {
  expect([read("log: {}").settings, read("").settings, read("resources: {}").settings]).toEqual([
    undefined,
    undefined,
    {},
  ])
})

it("accepts what is so anyway, and warns of Rune's stray keys", () => {
  const { faults, warnings } = read(`server: {grpc_address: ":7863", http_address: "127.0.0.1:1", tls: {enabled: false}}
auth: {provider: token, api_keys: "", session_access_ttl: 900s}
docker: {secret_dir_mode: 0755, secret_file_mode: 292}
telemetry: {metrics_addr: ""}
observability: {enabled: false, backend: loki}
plugins: {enabled: [a]}`)
  expect([faults, placed(warnings)]).toEqual([
    [],
    ["1:10 server.grpc_address has no effect: there is no gRPC API", "6:1 plugins has no effect: there are no plugins"],
  ])
})

it("warns that TLS and encryption cannot be switched off", () => {
  const { faults, warnings } = read("server: {tls: {enabled: false}}\nsecret: {encryption: {enabled: false}}")
  expect([faults, placed(warnings)]).toEqual([
    [],
    [
      "1:16 server.tls.enabled has no effect: the API is always TLS on an address that is not loopback",
      "2:23 secret.encryption.enabled has no effect: secrets are always encrypted",
    ],
  ])
})

describe("faults", () => {
  it("are all listed, whichever check finds them", () => {
    const text = `datadir: /srv
server: {htp_address: a, tls: {enabled: false}}
resources: {cpu: {default_request: 2, default_limit: 1}, disk: {}}
docker:
  registries:
    - {name: a, registry: a.example, auth: {username: me, password: "\${RUNE_TEST_UNSET}"}}
    - {name: a, registry: b.example/team, auth: {username: me, manage: update}}
ui: {path: /v1/ui}
acme: {email: me.example.com}
auth: {api_keys: guessable}`
    expect(faultsOf(text).map((fault) => fault.split(" ", 5).join(" "))).toEqual([
      "1:1 datadir is not a",
      "2:10 server.htp_address is not a",
      "3:36 resources.cpu.default_request must not be",
      "3:58 resources.disk is not a",
      "6:69 docker.registries[0].auth.password uses the variable",
      "7:14 docker.registries[1].name is used by",
      "7:27 docker.registries[1].registry must be a",
      "7:43 docker.registries[1].auth.password is required for",
      "7:72 docker.registries[1].auth.manage needs bootstrap and",
      "8:12 ui.path belongs to the",
      "9:15 acme.email must be an",
      "10:18 auth.api_keys has a key",
    ])
  })

  it("have their places in TOML too", () => {
    const text = `# level = 1
[server.tls]
hosts = [
  "level = 2",
]
[[docker.registries]]
name = "a"
registry = "a.example"
[[docker.registries]]
registry = "b.example"
name = "b"
[docker.registries.auth]
  tokn = "x"
[log]
format = "text" # level
level = "loud"
[server]
port = 1`
    expect(faultsOf(text, "r.toml").map((fault) => fault.split(" ", 2).join(" "))).toEqual([
      "13:3 docker.registries[1].auth.tokn",
      "16:1 log.level",
      "18:1 server.port",
    ])
  })

  it.each([
    ["r.toml", 'a = 1\npassword = "hunter2', /^2:\d+ invalid TOML: [^2]+$/],
    ["r.yaml", "- a", /^1:1 a runefile is a mapping/],
    ["r.yaml", "log: {}\n---\nlog: {}", /^3:1 a runefile has only one document/],
    ["r.yaml", "log: {}\nlog: {}", /^2:1 log is set twice/],
    ["r.yaml", "#".repeat(70_000), /limit of 64 KiB/],
    ["r.toml", `[${"a.".repeat(100)}a]`, /limit of 64 levels/],
  ])("%s: case %# is explained", (file, text, fault) =>
    expect(faultsOf(text, file)).toEqual([expect.stringMatching(fault)]),
  )

  it("include a server's key in an agent's file", () => {
    expect(faultsOf("log: {}\nresources: {}", "r.yaml", "agent")).toEqual(["2:1 resources is only for a server"])
  })

  it.each([
    ["r.yaml", YAML],
    ["r.toml", TOML],
  ])("are never thrown, however %s is damaged", (file, text) => {
    const edit = fc.tuple(fc.nat(text.length), fc.nat(12), fc.constantFrom("", ..."{}[]:=.,#\"'\n1"))
    const property = fc.property(fc.array(edit, { maxLength: 3 }), (edits) => {
      const damaged = edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), text)
      for (const { line, column } of read(damaged, file).faults) expect(Math.min(line, column)).toBeGreaterThan(0)
    })
    fc.assert(property, { numRuns: 200, seed: 1 })
  })
})

it("reads where output and metrics go, and refuses a back end that cannot be used", () => {
  const text = `observability: {backend: loki, max_size: 1Gi, loki: {url: "http://127.0.0.1:3100", tenant_id: t}}
telemetry: {metrics_addr: "127.0.0.1:9100"}`
  expect(read(text).observability).toEqual({
    maxBytes: 2 ** 30,
    loki: { url: "http://127.0.0.1:3100", tenantId: "t" },
    metricsAt: { host: "127.0.0.1", port: 9100 },
  })
  for (const [section, fault] of [
    ["backend: loki", "needs loki.url"],
    ["backend: clickhouse, clickhouse: {dsn: 'tcp://me:planted@db'}", "dsn must be a URL"],
    ["backend: clickhouse, clickhouse: {dsn: 'http://db', table: 'a`b'}", "table must have only letters"],
  ])
    expect(read(`observability: {${section}}`).faults.map(({ message }) => message)).toEqual([
      expect.stringContaining(fault),
    ])
})
