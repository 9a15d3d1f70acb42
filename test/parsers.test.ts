// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Compose files have variables
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import fc from "fast-check"
import { afterAll, describe, expect, it } from "vitest"
import { fragmentsOf, parseReference } from "../domain/config/reference-spec.ts"
import { parseDuration } from "../domain/core/duration.ts"
import { parseBytes, parseCpu } from "../domain/core/quantity.ts"
import { dueInstant, nextInstant, recurrenceOf, Schedule } from "../domain/core/recurrence.ts"
import { parseQuery } from "../domain/logql/parse.ts"
import { parseCastFile } from "../src/formats/cast-file.ts"
import { parseDotenv } from "../src/formats/compose/dotenv.ts"
import { interpolated } from "../src/formats/compose/variables.ts"
import { Faulty } from "../src/formats/fault.ts"
import { Root } from "../src/formats/runeset/root.ts"
import { Renderer } from "../src/formats/runeset/template.ts"
import { PARSERS } from "../src/observe/store/fields.ts"
import { encodeFrame, framesIn } from "../src/observe/store/frame.ts"
import { LEVELS, levelOf } from "../src/observe/store/level.ts"
import { removeDir, scratchDir } from "./support/rune.ts"

const ODDITIES = [" ", "\n", "\r", "\t", "\0", "\uD800", "é", "\u2028", "__proto__", "9".repeat(400)]

const pieceOf = (words) =>
  fc.oneof({ weight: 8, arbitrary: fc.constantFrom(...words.split(" ")) }, fc.constantFrom(...ODDITIES))

/** A grammar's own words in any order get further than random letters do. */
const soupOf = (words, maxLength = 8) => fc.array(pieceOf(words), { maxLength }).map((pieces) => pieces.join(""))

/** Sound inputs with a stretch replaced, which get further still. */
const nearMissOf = (samples, words) =>
  fc
    .tuple(fc.constantFrom(...samples), fc.nat(999), fc.nat(4), soupOf(words, 2))
    .map(([text, at, cut, patch]) => text.slice(0, at % text.length) + patch + text.slice((at % text.length) + cut))

const holds = (...parts) => fc.assert(fc.property(...parts), { numRuns: 1000 })

/** At this size, quadratic work outlasts the test. */
const flood = (piece) => piece.repeat(2 ** 20 / piece.length)

describe("quantities and durations", () => {
  const texts = soupOf("0 1 25 . - + e m s ms h d k Mi Gi Ei B", 5)

  it.each([parseCpu, parseBytes, parseDuration].map((parse) => [parse.name, parse]))(
    "%s gives nothing, or an amount that can be counted with",
    (_, parse) => {
      holds(texts, (text) => {
        const amount = parse(text)
        return amount === undefined || (amount >= 0 && amount <= Number.MAX_SAFE_INTEGER)
      })
      for (const piece of ["1", "1.", " "]) expect(parse(`${flood(piece)}!`)).toBeUndefined()
    },
  )

  it("read back what they are written from", () =>
    holds(fc.nat(999_999), fc.nat(59), (count, seconds) => {
      expect([parseCpu(`${count}m`), parseCpu(`${count / 1000}`)]).toEqual([count, count])
      expect([parseBytes(`${count}Ki`), parseBytes(`${count}MB`)]).toEqual([count * 1024, count * 1e6])
      expect(parseDuration(`${count}m${seconds}s`)).toBe((count * 60 + seconds) * 1000)
    }))
})

describe("references", () => {
  const samples = ["{{ secret:db/pass }}", "a{{configmap:app.prod.rune/k}}b", "rune://secret/prod/db/pass"]

  it("are nothing, or name a source that reads back the same", () =>
    holds(nearMissOf(samples, "{{ }} secret: / . .rune id/ A -"), (text) => {
      for (const found of [parseReference(text, "home"), ...fragmentsOf(text, "home")]) {
        if (typeof found !== "object") continue
        const { kind, namespace, name, key } = found
        expect(parseReference(`rune://${kind}/${namespace}/${name}${key ? `/${key}` : ""}`, "")).toEqual(found)
      }
    }))

  it.each(["{", "{{ ", "{{secret:", "{{secret "])("leave a flood of %j as text", (piece) => {
    expect(fragmentsOf(flood(piece), "home")).toHaveLength(1)
  })
})

describe("templates", () => {
  const directory = scratchDir()
  afterAll(() => removeDir(directory))
  const values = { name: "web", list: ["a"], map: { A: "1" }, loop: "{{ values:loop }}", none: null }

  function read(text, more = {}) {
    try {
      return parseCastFile(new Renderer(new Root(directory), { ...values, ...more }, {}).render({ file: "t", text }))
    } catch (error) {
      if (error instanceof Faulty) return { resources: [], faults: error.faults }
      throw error
    }
  }

  const sample = `service:
  name: {{ values:name }}
  image: "app:{{ values:tag | default: 1 }}"
  args: {{ values:list }}
  env: {{ values:map }}
`

  it("give resources, or faults with a place", () => {
    const words =
      '{{ }} { } [ | : . # - " values: file: template: context: default: {{values:loop}} {{values:none}} \uFDE00\uFDE1'
    holds(nearMissOf([sample], words), (text) => {
      const { resources, faults } = read(text)
      expect(resources.length + faults.length).toBeGreaterThan(0)
      for (const fault of faults) expect(fault).toMatchObject({ file: "t", line: expect.any(Number) })
    })
  })

  it("keep a value as text, whatever is in it", () =>
    holds(soupOf("a : # - \" ' [ ] { } , & * ! | > $& \uFDE00\uFDE1"), (value) => {
      fc.pre(!/\{\{|\0|\uD800/.test(value))
      const { resources } = read("service: {name: a, image: b, args: [x{{ values:value }}]}", { value })
      expect(resources[0].spec.args).toEqual([`x${value}`])
    }))

  it.each([
    ["list marks", `${flood("- ")}{{ values:list }}`],
    ["an open placeholder", `a: {{ values:${flood("x").repeat(15)}`],
    ["braces", `a: {{ values:${flood("{}")}`],
    ["dots", `a: {{ values:${flood("a.")} }}`],
  ])("refuse a flood of %s", (_, text) => expect(read(text).faults.length).toBeGreaterThan(0))
})

describe("LogQL", () => {
  const samples = [
    '{service="web", level=~"warn|error"} |= "a" !~ `b+` | json | ms >= 1.5 and path != "/"',
    'sum by (service) (rate({node!="a"} | logfmt [5m]))',
  ]

  it("gives a query, or an error at a place in the text", () =>
    holds(nearMissOf(samples, '{ } ( ) [ ] " ` \\ \\u | = ~ , # * sum by json 0 1e999 5m'), (text) => {
      const parsed = parseQuery(text)
      if (Result.isSuccess(parsed))
        return void expect(JSON.parse(JSON.stringify(parsed.success))).toEqual(parsed.success)
      const { line, column, message } = parsed.failure
      expect(column).toBeLessThanOrEqual(text.split("\n")[line - 1].length + 1)
      expect(message).not.toBe("")
    }))

  it("reads back any string", () =>
    holds(fc.string({ unit: "grapheme" }), (value) => {
      expect(parseQuery(`{} |= ${JSON.stringify(value)}`).success.stages).toEqual([{ type: "line", op: "|=", value }])
    }))
})

describe("log records", () => {
  it("give a level and fields of text, whatever the line", () => {
    const samples = ['{"level":"warn","a":{"b":1},"n":1e3}', 'level=info msg="a \\"b\\"" n=1']
    holds(nearMissOf(samples, '{ } " \\ = : , null ERROR [warn] level='), (line) => {
      const fields = new Map()
      for (const parse of Object.values(PARSERS)) parse(line, fields)
      return levelOf(line) in LEVELS && [...fields.values()].every((value) => typeof value === "string")
    })
  })

  it.each(['a="', "\\", "=", '{"a":'])("take a flood of %j", (piece) => {
    const fields = new Map()
    for (const parse of Object.values(PARSERS)) parse(flood(piece), fields)
    expect(fields.size).toBeLessThanOrEqual(1)
  })

  const line = fc.record({
    time: fc.nat(2 ** 42),
    text: fc.string({ unit: "grapheme" }),
    stream: fc.constant("stderr"),
  })
  const portion = fc.record({ lines: fc.array(line, { maxLength: 4 }), position: fc.string() })

  it("come back from a frame as they went in, and never from a damaged or short one", () =>
    holds(portion, fc.nat(), fc.integer({ min: 1, max: 255 }), ({ lines, position }, at, bits) => {
      lines.sort((a, b) => a.time - b.time)
      const bytes = encodeFrame({ lines, position }, 7)
      const [frame] = framesIn(bytes)
      expect([frame.isIntact, frame.position, frame.count]).toEqual([true, position, lines.length])
      expect(lines.map((_, n) => ({ time: frame.timeOf(n), text: frame.textOf(n), stream: "stderr" }))).toEqual(lines)
      expect(framesIn(bytes.subarray(0, at % bytes.length))).toEqual([])
      bytes[at % bytes.length] ^= bits
      expect(framesIn(bytes).filter(({ isIntact }) => isIntact)).toEqual([])
    }))
})

describe("Compose variables", () => {
  const texts = soupOf("$ $$ ${ { } SET EMPTY UNSET :- - :+ + :? ? = \" ' \\ # export", 12)
  const variables = new Map(Object.entries({ SET: "$UNSET}", EMPTY: "" }))
  const lookup = (name) => variables.get(name)

  function fill(text) {
    const complaints = []
    return { text: interpolated(text, lookup, { complain: (one) => complaints.push(one), miss() {} }), complaints }
  }

  it("leave escaped text as it is, and never read a value as a reference", () =>
    holds(texts, (text) => {
      expect(fill(`${text.replaceAll("$", "$$$$")}$SET`)).toEqual({ text: `${text}$UNSET}`, complaints: [] })
    }))

  it("give text or a complaint, in a value and in an env file", () =>
    holds(texts, (text) => {
      const filled = fill(text)
      if (!text.includes("$")) expect(filled).toEqual({ text, complaints: [] })
      const findings = { refuse() {}, listenerAt: () => ({ complain() {}, miss() {} }) }
      const values = parseDotenv({ file: ".env", text: `FIRST=1\nA=${text}\n${text}` }, lookup, findings)
      expect(values.get("FIRST")).toBe("1")
      expect([filled.text, ...values.values()].filter((value) => typeof value !== "string")).toEqual([])
    }))

  it.each(["${", "${A:-", "${A:-{}", "${A?${A?}"])("complain of a flood of %j", (piece) => {
    expect(fill(flood(piece)).complaints.length).toBeGreaterThan(0)
  })
})

describe("schedules", () => {
  const samples = [
    "30 2 * * *",
    "*/15 1-5 L 2 *",
    "0 0 12 * JAN,jul MON#2",
    "0 0 29 2 *",
    "0 9 15W * +5L",
    "@every 90s",
  ]
  const zones = fc.constantFrom("UTC", "Europe/Berlin", "Australia/Lord_Howe")
  const instants = fc.integer({ min: Date.UTC(2024, 0), max: Date.UTC(2040, 0) })

  it("are refused, or have a next instant and a latest one that is due", () =>
    holds(
      nearMissOf(samples, "* ? / - , # + L W 0 7 31 60 SUN @"),
      zones,
      instants,
      fc.nat(),
      (text, zone, after, late) => {
        if (!Schema.is(Schedule)(text)) return
        const recurrence = recurrenceOf(text, zone)
        const next = nextInstant(recurrence, after)
        expect(next).toBeGreaterThan(after)
        expect(dueInstant(recurrence, after, next - 1)).toBeUndefined()
        const due = dueInstant(recurrence, after, next + late)
        expect(due).toBeGreaterThanOrEqual(next)
        expect(due).toBeLessThanOrEqual(next + late)
        expect(nextInstant(recurrence, due)).toBeGreaterThan(next + late)
      },
    ))
})
