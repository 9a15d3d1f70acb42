// biome-ignore-all lint/suspicious/noTemplateCurlyInString: app specs have variables
import { expect, it } from "vitest"
import { generatedIn, resolveAnswers } from "../../../domain/app/answers.ts"
import { sizesOf } from "../../../domain/app/size-spec.ts"
import { explain } from "../../../domain/core/decode.ts"

let count = 0

function resolve(fields, given?, kept?) {
  const { answers, problems } = resolveAnswers(fields, { given, kept, generate: (kind) => `${kind} ${++count}` })
  return problems.length > 0 ? problems.map(explain) : answers
}

const secret = { name: "secret", auto_fill: "uuid", default: "unused" }
const databases = {
  name: "dbs",
  type: "array_group",
  key_item: "name",
  items: [{ name: "name" }, { name: "user", unique: "array_group", default: "" }, secret],
}

it("takes what is given, then what was kept, then generates, then the default", () => {
  const fields = [secret, { name: "size", default: "1" }, { name: "blank", auto_fill: "defval" }]
  const first = resolve(fields, { size: 2 })
  expect(first).toEqual({ secret: `uuid ${count}`, size: "2", blank: "" })
  expect(resolve(fields, {}, first)).toEqual(first)
  expect(resolve(fields, { secret: null, size: null }, first)).toEqual({
    secret: `uuid ${count}`,
    size: "1",
    blank: "",
  })
  expect(generatedIn(fields, first)).toEqual({ secret: first.secret })
})

it("lists all that is missing or unknown at once", () =>
  expect(
    resolve([{ name: "constructor" }, { name: "mail", type: "group", items: [{ name: "host" }] }, databases], {
      mial: "x",
    }),
  ).toEqual([
    'mial is not a field; did you mean "mail"?',
    "constructor is required",
    "mail.host is required",
    "dbs[0].name is required",
  ]))

it("keeps a row's generated values by its key", () => {
  const first = resolve([databases], { dbs: [{ name: "a" }, { name: "b" }] })
  const [a, b] = first.dbs
  expect(a.secret).not.toBe(b.secret)
  expect(resolve([databases], { dbs: [{ name: "b" }, { name: "a" }] }, first).dbs).toEqual([b, a])
  expect(resolve([databases], { dbs: { 0: null, b: { user: "u" }, c: {} } }, first).dbs).toEqual([
    { ...b, user: "u" },
    { name: "c", user: "", secret: `uuid ${count}` },
  ])
})

it("refuses blank and repeated keys, and repeats in both scopes", () => {
  const fields = [{ name: "secret", unique: "app" }, databases]
  const dbs = [{ name: "a", user: "u" }, { name: "a", user: "u", secret: "s" }, { name: " " }]
  expect(resolve(fields, { secret: "s", dbs })).toEqual([
    "dbs[1].name must differ from that of every other row",
    "dbs[2].name must not be blank",
    "dbs[1].user must differ from that of every other row",
    "dbs[1].secret must differ from every other field of its name",
  ])
})

it.each([
  ["text_json", '{"a": ${app.replica.rep_id}}', "{a: hush}", "must be valid JSON"],
  ["text_toml", "a = 1", "a = 1\nhush", "must be valid TOML, which line 2 is not"],
  ["text_yaml", "a: [1]", "a: [hush", "must be valid YAML, which line 1 is not"],
  ["text_ini", "[a]\nb = c", "[hush", "must be valid INI, which line 1 is not"],
  ["text_javaprop", "a \\u00e9", "hush=\\u00", "must be valid Java properties"],
  ["number", "-1.5", "hush", "must be a number"],
  ["text_markdown", "# a\n\tb", "hush\u001b", "must be text without control characters"],
])("checks %s without repeating the value", (type, good, bad, complaint) => {
  expect(resolve([{ name: "a", type }], { a: good })).toEqual({ a: good })
  expect(resolve([{ name: "a", type }], { a: bad })).toEqual([`a ${complaint}`])
})

it("gives the least, clamps what an app had, and refuses what is asked out of range", () => {
  const bounds = { cpu_min: "250m", cpu_max: "2", memory_limit: "1Gi" }
  expect(sizesOf(bounds).sizes).toEqual({ cpu: "250m", memory: "1Gi" })
  expect(sizesOf(bounds, {}, { cpu: "4", memory: "64Mi" }).sizes).toEqual({ cpu: "2", memory: "1Gi" })
  expect(sizesOf(bounds, { cpu: "0.1", memory: "2Gi" }).problems.map(explain)).toEqual([
    "cpu must be at least 250m",
    "memory must be at most 1Gi",
  ])
})
