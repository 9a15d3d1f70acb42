import { readdirSync, readFileSync } from "node:fs"
import { Ajv2020 } from "ajv/dist/2020.js"
import { expect, it } from "vitest"
import { parse, parseAllDocuments } from "yaml"
import { parseCastFile } from "../../../src/formats/cast-file.ts"
import { jsonSchemaOf } from "../../../src/formats/json-schema.ts"

const ajv = new Ajv2020({ allowUnionTypes: true, code: { optimize: false } })
const [cast, runefile, runeset] = ["cast", "runefile", "runeset"].map((name) => ajv.compile(jsonSchemaOf(name)))

it.each([
  ["service: {name: a, image: b, scale: '2', env: {A: 1.10, B: }, labels: , skip: no}", true],
  ["service: {name: a, image: b, workdir: /a, envFrom: 'secret:x', restartPolicy: ALWAYS}", true],
  ["service: {name: a, image: b, health: {readiness: {type: tcp, port: 80, interval: 5s}}}", true],
  ["configmaps: [{name: a, data: [{key: a, value: b}]}]", true],
  ["service: {name: a, image: b, scael: 2}", false],
  ["service: {name: a, image: b, scale: many}", false],
  ["service: {name: a, image: b, restartPolicy: sometimes}", false],
  ["service: {name: a, image: b, ports: [{name: http}]}", false],
  ["services: {name: a, image: b}", false],
  ["sevrice: {}", false],
])("the schema and the reader agree on %s", (text, isValid) => {
  expect([cast(parse(text)), parseCastFile({ file: "f.yaml", text }).faults.length === 0]).toEqual([isValid, isValid])
})

it("the schema takes every example that is a plain cast file", () => {
  const texts = readdirSync("examples")
    .filter((name) => name.endsWith(".yaml"))
    .map((name) => readFileSync(`examples/${name}`, "utf8"))
    .filter((text) => parseCastFile({ file: "f.yaml", text }).faults.length === 0 && !/: \{\{/.test(text))
  expect(texts.length).toBeGreaterThan(1)
  for (const document of texts.flatMap((text) => parseAllDocuments(text, { uniqueKeys: false, merge: true })))
    expect(cast(document.toJS()) || cast.errors).toBe(true)
})

it("a runefile and a manifest have schemas too", () => {
  expect([{ log: { level: "debug" } }, { log: { levle: "debug" } }].map((one) => runefile(one))).toEqual([true, false])
  expect([{ name: "a", version: 1, defaults: { a: [1] } }, { version: 1 }].map((one) => runeset(one))).toEqual([
    true,
    false,
  ])
})
