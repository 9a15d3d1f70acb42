import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import fc from "fast-check"
import { describe, expect, it, onTestFinished } from "vitest"
import { parseDuration } from "../../../domain/core/duration.ts"
import { toYaml } from "../../../src/cli/output.ts"
import { parseCastFile, readCastFiles } from "../../../src/formats/cast-file.ts"
import { describeFault } from "../../../src/formats/fault.ts"

const read = (text, options?) => parseCastFile({ file: "f.yaml", text }, options)
const faultsOf = (text) => read(text).faults.map(({ line, column, message }) => `${line}:${column} ${message}`)

function specsOf(text, options?) {
  const { resources, faults } = read(text, options)
  expect(faults).toEqual([])
  return resources.map(({ spec }) => spec)
}

/** Its own lines start at line 4. */
const web = (...lines) =>
  ["service:", "  name: web", "  image: nginx", ...lines.map((one) => `  ${one}`), ""].join("\n")
const WEB = { namespace: "default", name: "web", image: "nginx", scale: 1 }
const UNSUPPORTED = "is not supported by this version of Runelog"

describe("the grammar", () => {
  it("counts repeated keys, documents, and singular and plural keys", () => {
    const text = `service: {name: a, image: x}
service: {name: b, image: x}
services: [{name: c, image: x}]
namespace: {name: d}
services:
---
# nothing here
---
namespaces: [{name: e}]`
    expect(read(text).resources.map(({ kind, spec }) => `${kind} ${spec.name}`)).toEqual([
      "service a",
      "service b",
      "service c",
      "namespace d",
      "namespace e",
    ])
  })

  it("takes no scale as 1, and keeps 0", () => {
    expect(specsOf(web())).toEqual([WEB])
    expect(specsOf(web("scale: 0"))[0].scale).toBe(0)
  })

  it.each(["8080", "1.10", "0755", "true", "no", "1e3", "0x1F", "null", "~", "2001-01-01", "12:30", ".inf", "+1"])(
    "keeps %s as typed where text is expected",
    (typed) => {
      const [spec] = specsOf(web(`env: {A: ${typed}}`, `labels: {b: ${typed}}`, `args: [${typed}]`))
      expect([spec.env.A, spec.labels.b, spec.args[0]]).toEqual([typed, typed, typed])
    },
  )

  it("takes names and keys that look like numbers", () => {
    expect(specsOf("service: {name: 007, namespace: 1, image: 42, env: {1.10: a}}")).toEqual([
      { name: "007", namespace: "1", image: "42", scale: 1, env: { "1.10": "a" } },
    ])
  })

  it("takes quoted numbers, YAML 1.1 truths and any letter case in a choice", () => {
    const text = web('scale: "3"', "atMostOne: yes", "imagePull: Always", "ports: [{name: a, port: 80, protocol: UDP}]")
    expect(specsOf(text)).toEqual([
      { ...WEB, scale: 3, atMostOne: true, imagePull: "always", ports: [{ name: "a", port: 80, protocol: "udp" }] },
    ])
  })

  it("takes an empty field as absent, and an empty variable as empty", () => {
    expect(specsOf(web("env:", "ports:", "scale:", "namespace:", "labels: null"))).toEqual([WEB])
    expect(specsOf(web("env:", "  A:"))[0].env).toEqual({ A: "" })
    expect(faultsOf("service:\n  name:\n  image: x")).toEqual(["2:3 service: name is required"])
  })

  it("takes Rune's other spellings, and reports them as written", () => {
    const process = (fields) => `service: {name: a, process: {command: sh, ${fields}}}`
    expect(specsOf(process("workdir: /srv"))[0].process).toEqual({ command: "sh", workingDir: "/srv" })
    expect(faultsOf(process("workdir: srv"))).toEqual(['1:52 service "a": process.workdir must be an absolute path'])
    expect(faultsOf(process("workdir: /a, workingDir: /b"))).toEqual([
      '1:56 service "a": process.workingDir is set twice, once as workdir',
    ])
    expect(specsOf(web("env: {workdir: a}"))[0].env).toEqual({ workdir: "a" })
  })

  it.each([
    [
      "configMounts: [{name: a, mountPath: /a, configName: b}]",
      { configmapMounts: [{ name: "a", mountPath: "/a", configmapName: "b" }] },
    ],
    [
      "secretMounts: [{name: a, mountPath: /a, secretName: b}]",
      { secretMounts: [{ name: "a", mountPath: "/a", secretName: "b" }] },
    ],
    [
      "envFrom: [{secretRef: a}, {configRef: b}, {secretName: c}, {configmapName: d}]",
      { envFrom: [{ secret: "a" }, { configmap: "b" }, { secret: "c" }, { configmap: "d" }] },
    ],
    ["envFrom: secret:a", { envFrom: ["secret:a"] }],
    ["envFrom: {ConfigMap: a, PREFIX: A_}", { envFrom: [{ configmap: "a", prefix: "A_" }] }],
    ["envFrom: [{configMapRef: a}]", { envFrom: [{ configmap: "a" }] }],
    ["restart_policy: onfailure", { restartPolicy: "OnFailure" }],
    ["workdir: /srv", { workingDir: "/srv" }],
    ["drainSeconds: 1m30s", { drainSeconds: 90 }],
    ["updateStrategy: Recreate", { updateStrategy: "recreate" }],
    ["updateStrategy: {type: Rolling}", { updateStrategy: { type: "rolling" } }],
    ["tmpfs: [/a, {path: /b, size: 1024}]", { tmpfs: ["/a", { path: "/b", size: "1024" }] }],
    ['ulimits: {core: "-1", nofile: {soft: 1, hard: "2"}}', { ulimits: { core: -1, nofile: { soft: 1, hard: 2 } } }],
    ["resources: {cpu: {limit: 0.50}}", { resources: { cpu: { limit: "0.50" } } }],
    ["user: 1000", { user: "1000" }],
    [
      "dependencies: [db.prod, 007, {service: b, optional: yes, timeout: 2m}]",
      { dependencies: ["db.prod", "007", { service: "b", optional: true, timeoutSeconds: 120 }] },
    ],
    [
      "initSteps: [{name: a, image: x, command: true, timeout: 5m, envFrom: {secretName: b}}]",
      {
        initSteps: [
          {
            name: "a",
            image: "x",
            command: "true",
            timeout: "5m",
            envFrom: [{ secret: "b" }],
            restartPolicy: "OnFailure",
          },
        ],
      },
    ],
  ])("reads %s", (line, fields) => expect(specsOf(web(line))).toEqual([{ ...WEB, ...fields }]))

  it("takes a probe's times as numbers or durations, and its headers as a list", () => {
    const fields = "type: HTTP, port: 80, interval: 1m, timeout: 2, initialDelay: 5s, headers: [{name: X-A, value: 1}]"
    expect(specsOf(web(`health: {liveness: {${fields}}}`))[0].health.liveness).toMatchObject({
      intervalSeconds: 60,
      timeoutSeconds: 2,
      initialDelaySeconds: 5,
      headers: { "X-A": "1" },
    })
  })

  it("drops a skipped resource before checking it", () => {
    expect(specsOf(`service: {skip: true, nonsense: 1}\n${web("skip: false")}`)).toEqual([WEB])
    expect(faultsOf(web("skip: maybe"))).toEqual(['4:9 service "web": skip must be true or false'])
  })

  it("keeps the file's namespace unless it is overridden", () => {
    const text = `${web("namespace: prod")}service: {name: b, image: x}`
    const namespaces = (options) =>
      read(text, options).resources.map((one) => [one.spec.namespace, one.overriddenNamespace])
    expect(namespaces({ defaultNamespace: "mine" })).toEqual([
      ["prod", undefined],
      ["mine", undefined],
    ])
    expect(namespaces({ namespace: "test" })).toEqual([
      ["test", "prod"],
      ["test", undefined],
    ])
  })

  it("resolves anchors and merge keys, own keys first", () => {
    const text = `services:
  - &base {name: a, image: one, env: &env {A: 1, B: 1}}
  - name: b
    <<: [{image: two}, *base]
    env: {B: 2, <<: *env}`
    expect(specsOf(text)[1]).toEqual({ ...WEB, name: "b", image: "two", env: { A: "1", B: "2" } })
  })

  it("reads CRLF and JSON as it reads the clean file", () => {
    const clean = web("env:", "  A: |", "    one", "", "    two")
    const [spec] = specsOf(clean)
    expect(spec.env.A).toBe("one\n\ntwo\n")
    expect(specsOf(clean.replaceAll("\n", "\r\n"))).toEqual([spec])
    expect(specsOf(clean.replaceAll("\n", "\r"))).toEqual([spec])
    expect(specsOf(JSON.stringify({ service: spec }))).toEqual([spec])
    expect(specsOf(JSON.stringify({ services: [spec] }, null, "\t"))).toEqual([spec])
  })

  it("reads back any text that the CLI prints", async () => {
    const piece = fc.constantFrom(..."{{ }} : # ' \" \\ \n , [ ] - a 1 no é * & ! % ~".split(" "), " ", ": ", "\t")
    const texts = fc.array(fc.string({ unit: piece }))
    await fc.assert(
      fc.asyncProperty(texts, async (args) => {
        expect(specsOf(await toYaml({ service: { ...WEB, args } }))[0].args).toEqual(args)
        expect(specsOf(JSON.stringify({ service: { ...WEB, args } }))[0].args).toEqual(args)
      }),
      { numRuns: 500, seed: 1 },
    )
  })
})

describe("placeholders", () => {
  it.each(["{{ name }}", "a {{ x: [1, 2] # y }} b", "{{a}}{{b}}", "{{ .Values.x }}", "{{ values:a | default: 2 }}"])(
    "keeps %s as typed, quoted or not",
    (typed) => {
      const [{ env, args }] = specsOf(web("env:", `  A: ${typed}`, `  B: "${typed}"`, `args: [${typed}]`))
      expect([env.A, env.B, args[0]]).toEqual([typed, typed, typed])
    },
  )

  it("refuses references where nothing resolves them, and keeps the positions after them", () => {
    const text = web("env:", "  A: pg://{{ secret: db/pass }}@db", "args: [{{configmap:a/b}}, [x]]")
    expect(faultsOf(text)).toEqual([
      `6:10 service "web": args[0] refers to a configmap, which only env, envFrom and a secret's values can`,
      '6:29 service "web": args[1] must be text',
    ])
  })
})

describe("faults", () => {
  it("lists every one in order, with its place and the nearest name", () => {
    const text = `service:
  name: Web
  imagePul: always
  replicas: 2
  scale: -1
  ports:
    - name: http
      prot: 80
    - 8080:80
  env: {"A B": x}
  resources: { gpu: 1 }
servics: []`
    expect(faultsOf(text)).toEqual([
      '1:1 service "Web": image is required, unless the service has a process',
      expect.stringMatching(/^2:9 service "Web": name must be 1 to 63 lower-case/),
      '3:3 service "Web": imagePul is not a known field; did you mean "imagePull"?',
      '4:3 service "Web": replicas is not a known field; did you mean "scale"?',
      '5:10 service "Web": scale must be a whole number from 0 to 10,000',
      '7:7 service "Web": ports[0].port is required',
      '8:7 service "Web": ports[0].prot is not a known field; did you mean "port"?',
      '9:7 service "Web": ports[1] must be a mapping',
      expect.stringMatching(/^10:9 service "Web": env.A B is not a variable name/),
      `11:16 service "Web": resources.gpu ${UNSUPPORTED}`,
      expect.stringMatching(/^12:1 servics is not a known key; did you mean "services?"\?$/),
    ])
  })

  it("does not ask for an image when the process or the image is at fault", () => {
    expect(faultsOf("service: {name: a, process: {}}")).toEqual(['1:20 service "a": process.command is required'])
    expect(faultsOf("service: {name: a, image: [x]}")).toEqual(['1:20 service "a": image must be text'])
  })

  it.each([
    ["service: [{name: a}]", '1:1 service must be a mapping; a list goes under "services"'],
    ["services: {name: a, image: x}", '1:1 services must be a list; a single service goes under "service"'],
    ["services: [web]", "1:12 services[0] must be a mapping"],
    ["service:", "1:1 service must be a mapping with a name"],
    ["namespace: prod", "1:1 namespace must be a mapping with a name, which defines a namespace"],
    ["- service: {}", '1:1 a cast file is a mapping with keys such as "service" or "services"'],
    ["# only a comment\n---\n", "1:1 the file is empty"],
    ["", "1:1 the file is empty"],
    [web("image: again"), '4:3 service "web": image is set twice'],
    [web("env: {A: 1, A: 2}"), '4:15 service "web": env.A is set twice'],
    [web("env: [A=1]"), '4:3 service "web": env must be a mapping'],
    [web("namespace: [a]"), '4:3 service "web": namespace must be text'],
    [web("scale: 1.5"), '4:10 service "web": scale must be a whole number from 0 to 10,000'],
    [web("imagePull: often"), '4:14 service "web": imagePull must be "always" or "missing" or "never"'],
    [web("Scale: 1"), '4:3 service "web": Scale is not a known field; did you mean "scale"?'],
    [web("drainSeconds: 500ms"), '4:17 service "web": drainSeconds must be a whole number from 0 to 2,592,000'],
    [
      web("envFrom: {secret: a, secretRef: b}"),
      '4:24 service "web": envFrom[0].secretRef is set twice, once as secret',
    ],
    [
      web("tmpfs: [{path: /a, sise: 1}]"),
      '4:22 service "web": tmpfs[0].sise is not a known field; did you mean "size"?',
    ],
    [web("ulimits: {nofile: {soft: 1}}"), '4:13 service "web": ulimits.nofile.hard is required'],
    [web("dependencies: [[a]]"), '4:18 service "web": dependencies[0] must be text or a mapping'],
    [web() + web(), '4:1 service "web": it is defined twice, first at f.yaml:1:1'],
  ])("explains %j", (text, fault) => expect(faultsOf(text)).toEqual([fault]))

  it.each([
    [web("command: a: b"), /^4:12 invalid YAML: .*quote a value that contains ": "/],
    ["service:\n\tname: a", /^2:1 invalid YAML: .*indent with spaces/],
    [web('command: "open'), /^\d:\d+ invalid YAML: Missing closing "quote/],
    [web("command: !env HOME"), /^4:12 invalid YAML: Unresolved tag; quote/],
    [web("args: [*.txt]"), /^4:10 no anchor of this name comes before this alias/],
    ["service: &a {name: a, env: *a}", /^1:28 no anchor of this name/],
    [web("scale:\u00A02", "command: a"), /^4:3 invalid YAML: .*this line has a no-break space/],
    [web("<<: 1"), /^4:7 "<<" takes a mapping/],
    [web("env: {__proto__: x}"), /^4:\d+ service "web": env.__proto__ is not a variable name/],
    [web("__proto__: {a: 1}"), /^4:3 service "web": __proto__ is not a known field/],
    ["apiVersion: apps/v1\nkind: Deployment\nspec: {}", /^1:1 this looks like a Kubernetes manifest/],
    ["apiVersion: v2\nname: a\nversion: 1.0.0", /^1:1 this looks like a Helm chart/],
    ["apiVersion: v1\nkind: Pod\nname: {{ .Release.Name }}", /^3:7 this looks like a Helm template/],
    [web("scale: {{ .Values.replicas }}"), /^4:10 .*scale must be a number; this looks like a Helm template/],
    ["version: '3'\nservices:\n  web:\n    image: x\nvolumes: {}", /^1:1 this looks like a Docker Compose file/],
    ["name: app\nversion: 1", /^1:1 this looks like a runeset's manifest/],
    ["data_dir: /srv", /^1:1 this looks like a runefile/],
  ])("recognises %j", (text, fault) => expect(faultsOf(text)).toEqual([expect.stringMatching(fault)]))

  it("names a Helm template that is not YAML at all", () => {
    expect(faultsOf("{{- if .Values.on }}\nservice:\n  name: a\n{{- end }}")[0]).toMatch(/^1:1 .* Helm template/)
  })

  it("still reads the documents after one with a syntax error", () => {
    expect(faultsOf("a: b: c\n---\nservice: {name: a}").map((fault) => fault.split(" ")[0])).toEqual(["1:4", "3:1"])
  })

  it("never throws, however a file is damaged", () => {
    const text = web(
      "env: &e {A: '1', B: {{ x }} }",
      "labels: *e",
      "ports:",
      "- name: a",
      "  port: 1",
      "args: [a, {b: c}]",
    )
    const edit = fc.tuple(fc.nat(text.length), fc.nat(6), fc.constantFrom("", ..."{}[]:,#&*!|>'\"%?-\n\t\0"))
    fc.assert(
      fc.property(fc.array(edit, { maxLength: 4 }), (edits) => {
        const damaged = edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), text)
        const { resources, faults } = read(damaged)
        expect(resources.length + faults.length).toBeGreaterThan(0)
        for (const { line, column } of faults) expect(Math.min(line, column)).toBeGreaterThan(0)
      }),
      { numRuns: 2_000, seed: 1 },
    )
  })
})

describe("limits", () => {
  it("refuses an object over 1 MiB", () => {
    expect(faultsOf(web(`command: ${"é".repeat(2 ** 19)}`))).toEqual([
      '1:1 service "web": it is over the limit of 1 MiB per object',
    ])
  })

  it.each([
    ["brackets", "[".repeat(1_000_000)],
    ["dashes", "- ".repeat(1_000_000)],
    ["aliases", Array.from({ length: 70 }, (_, at) => `k${at}: &a${at} [${at ? `*a${at - 1}` : ""}]`).join("\n")],
  ])("refuses nesting past 64 levels by %s", (_, text) => {
    expect(faultsOf(text)).toEqual([expect.stringContaining("limit of 64 levels")])
  })

  it("allows 64 levels", () => {
    expect(faultsOf(`${"[".repeat(64)}a${"]".repeat(64)}`)).toEqual([expect.stringContaining("is a mapping")])
  })

  it("refuses an alias bomb", () => {
    const levels = Array.from({ length: 30 }, (_, at) => `k${at + 1}: &a${at + 1} [${`*a${at}, `.repeat(9)}]`)
    expect(faultsOf(["k0: &a0 lol", ...levels].join("\n"))).toEqual([expect.stringContaining("limit of 16 MiB")])
  })

  it("reads 10,000 services under repeated keys, all sharing one anchor", () => {
    const others = Array.from({ length: 9_999 }, (_, at) => `service:\n  <<: *base\n  name: s${at}\n`)
    expect(specsOf(`service: &base {name: a, image: x}\n${others.join("")}`)).toHaveLength(10_000)
  })
})

describe("paths", () => {
  function folderWith(files) {
    const folder = mkdtempSync(join(tmpdir(), "casts-"))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true })
      writeFileSync(join(folder, name), content)
    }
    return folder
  }
  const named = (name) => `namespace: {name: ${name}}`

  it("reads a directory's cast files in name order, each once, and deeper on request", async () => {
    const folder = folderWith({
      "b.yml": `\uFEFF${named("b")}`,
      "a.yaml": named("a"),
      "c.json": '{"namespace": {"name": "c"}}',
      "deep/d.yaml": named("d"),
      ".hidden.yaml": "junk",
      "README.md": "junk",
    })
    const names = async (options) => {
      const { resources, faults } = await readCastFiles([folder, join(folder, "a.yaml")], options)
      return [...resources.map(({ spec }) => spec.name), ...faults]
    }
    expect(await names({})).toEqual(["a", "b", "c"])
    expect(await names({ recursive: true })).toEqual(["a", "b", "c", "d"])
  })

  it("finds each cycle of dependencies once, across files", async () => {
    const folder = folderWith({
      "a.yaml": web("dependencies:", "- secret:db", "- db.data"),
      "b.yaml": `services:
- {name: db, namespace: data, image: x, dependencies: [{service: web, namespace: default}]}
- {name: outside, image: x, dependencies: [web, absent, secret:outside]}
- {name: own, image: x, dependencies: [own]}`,
    })
    const { faults } = await readCastFiles([folder])
    expect(faults.map((fault) => describeFault(fault).replaceAll(`${folder}/`, ""))).toEqual([
      'a.yaml:6:5: service "web": its dependencies form a cycle: default/web -> data/db -> default/web',
      'b.yaml:4:40: service "own": its dependencies form a cycle: default/own -> default/own',
    ])
  })

  it("reports the faults of every file at once", async () => {
    const folder = folderWith({
      "a.yaml": named("a"),
      "b.yaml": `\n${named("a")}`,
      "huge.yaml": Buffer.alloc(2 ** 24 + 1, "#"),
      "wide.yaml": Buffer.from(`\uFEFF${named("c")}`, "utf16le"),
      "empty/notes.txt": "",
    })
    const { faults } = await readCastFiles([folder, join(folder, "empty"), join(folder, "missing.yaml")])
    expect(faults.map((fault) => describeFault(fault).replaceAll(`${folder}/`, ""))).toEqual([
      'b.yaml:2:1: namespace "a": it is defined twice, first at a.yaml:1:1',
      "huge.yaml: is over the limit of 16 MiB per cast file",
      "wide.yaml: is not UTF-8 text; save it as UTF-8",
      "empty: has no .yaml, .yml or .json files (-r reads subdirectories too)",
      "missing.yaml: cannot be read: no such file or directory",
    ])
  })
})

it("reads durations as Go does, and days", () => {
  expect(["500ms", "90s", "1h30m", "1.5h", "30d"].map(parseDuration)).toEqual([500, 9e4, 54e5, 54e5, 2592e6])
  for (const text of ["", "5", "-5s", "5x", "5s ", "s"]) expect(parseDuration(text)).toBeUndefined()
})
