import { afterEach, expect, it, vi } from "vitest"
import { parseCastFile } from "../../../src/formats/cast-file.ts"

afterEach(() => vi.unstubAllEnvs())

const read = (text) => parseCastFile({ file: "f.yaml", text })
const secret = (value) => read(`secret:\n  name: db\n  data:\n    key: ${value}\n`)

it.each(
  [
    ["0755", "0755"],
    ["no", "no"],
    ['""', ""],
    ["ab$cd$", "ab$cd$"],
    ["a@{PLANTED}b", "a$x@{y}b"],
    ["$@{PLANTED}", "@{PLANTED}"],
    ["pg://{{ secret: other/pass }}@db", "pg://{{ secret: other/pass }}@db"],
    ["{{ .Name }}", "{{ .Name }}"],
  ].map((row) => row.map((text) => text.replaceAll("@{", "${"))),
)("a secret's value %s is %s", (typed, value) => {
  vi.stubEnv("PLANTED", `$x\${y}`)
  expect(secret(typed)).toMatchObject({ faults: [], resources: [{ spec: { data: { key: value } } }] })
})

it.each([
  [`hunter2\${ABSENT}`, /ABSENT, which is not set/],
  [`\${hunter2`, /starts no/],
  ["$hunter2", /only a \$NAME; write \$\{NAME\}/],
  ["!hunter2", /quote a value/],
  ["*hunter2", /quote a value/],
  ["&hunter2", /without a value/],
  ["#hunter2", /without a value/],
  ["|hunter2", /invalid YAML/],
  ['"a" hunter2', /invalid YAML/],
  ['"\\Uhunter2"', /invalid YAML/],
  ["]hunter2", /invalid YAML/],
  ["[hunter2]", /must be text/],
  ["a\n    pass=hunter2: b", /is not a key/],
  ["hunter2{{ secret: db }}", /malformed reference/],
  ["<redacted>", /give the value/],
])("the fault in %s is told without the value", (typed, expected) => {
  const told = JSON.stringify(secret(typed).faults)
  expect(told).toMatch(expected)
  expect(told).not.toContain("hunter2")
})

it("takes references in env, envFrom and init steps, lists of data, and skip", () => {
  const { resources, faults } = read(`
configmap: {name: app, data: [{key: page, value: "\${HOME} {{ .Title }}"}, {key: port, value: 8080}]}
secret: {name: gone, skip: true, value: "\${ABSENT}"}
service:
  name: web
  image: app
  env:
    A: {{ secret: db/key }}
  envFrom: {{ secret: db }}
  initSteps: [{name: a, image: x, command: x, env: {B: {{ rune://configmap/default/app/port }} }}]
`)
  expect(faults).toEqual([])
  expect(resources.map(({ spec }) => spec)).toMatchObject([
    { data: { page: `\${HOME} {{ .Title }}`, port: "8080" } },
    { env: { A: "{{ secret: db/key }}" }, envFrom: ["{{ secret: db }}"] },
  ])
})

it.each([
  "configmap: {name: a, data: {key: {{ secret: db/key }} }}",
  "registry: {name: a, registry: a.example, auth: {token: {{ secret: db/key }} }}",
])("refuses the reference in %s", (text) => expect(read(text).faults[0].message).toContain("refers to a secret"))
