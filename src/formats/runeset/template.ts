import { stringify } from "yaml"
import { Faulty, type Place } from "../fault.ts"
import type { Source } from "../sources.ts"
import type { Value, Values } from "../values.ts"
import type { Root } from "./root.ts"
import { Mistake, PLACEHOLDER, Scope } from "./scope.ts"
import { Sheet, type Slot } from "./sheet.ts"

const MAX_INCLUDE_DEPTH = 32

/** All that precedes a placeholder which is a key's whole value. The group is the key's indentation. */
const KEY_ALONE = /^((?: |- )*)(?!- )[^\s#][^#]*:[ \t]+$/

const isCollection = (value: Value): boolean => typeof value === "object" && Object.keys(value ?? {}).length > 0

const indented = (text: string, indent: string): string => text.replace(/\n(?=[^\n])/g, `\n${indent}`)

/** Past the limit, every further placeholder would fail too. */
class Overrun extends Faulty {}

/** Renders the template language. Its includes stay inside the root. */
export class Renderer {
  readonly #root: Root
  readonly #scope: Scope
  readonly #including: string[] = []

  constructor(root: Root, values: Values, context: Values) {
    this.#root = root
    this.#scope = new Scope(values, context, (path) => this.#textOfFile(path))
  }

  render(source: Source): Source {
    const sheet = new Sheet()
    this.#expand(source, source.text, "", sheet)
    return { file: source.file, text: sheet.text, rendering: sheet }
  }

  #textOfFile(path: string): string {
    const sheet = new Sheet()
    this.#include(path, "", sheet)
    const text = sheet.filledIn(sheet.text)
    if (sheet.faults.length > 0) throw new Faulty(...sheet.faults.slice(0, 100))
    return text
  }

  #include(path: string, indent: string, sheet: Sheet): void {
    let source: Source
    try {
      source = this.#root.read(path)
    } catch (error) {
      throw error instanceof Faulty ? new Mistake(error.faults[0]?.message) : error
    }
    const chain = [...this.#including, source.file]
    if (this.#including.includes(source.file)) throw new Mistake(`includes itself: ${chain.join(" -> ")}`)
    if (this.#including.length > MAX_INCLUDE_DEPTH)
      throw new Mistake(`nests includes deeper than the limit of ${MAX_INCLUDE_DEPTH}`)
    this.#scope.spend(source.text.length + 1024)
    this.#expand(source, source.text.replace(/(?<![\r\n])[\r\n]+$/, ""), indent, sheet)
  }

  #expand({ file }: Source, text: string, indent: string, sheet: Sheet): void {
    this.#including.push(file)
    try {
      for (const [at, line] of text.split(/\r\n?|\n/).entries()) {
        const placeAt = (offset: number): Place => ({ file, line: at + 1, column: offset + 1 })
        if (at > 0) sheet.write("\n", () => placeAt(0))
        this.#expandLine(line, indent, placeAt, sheet)
      }
    } finally {
      this.#including.pop()
    }
  }

  #expandLine(line: string, indent: string, placeAt: (offset: number) => Place, sheet: Sheet): void {
    const copy = (from: number, to?: number): void =>
      sheet.write(line.slice(from, to), (offset) => placeAt(from + offset))
    const end = line.trimEnd().length
    let done = 0
    for (const { 0: found, 1: space = "", 2: body, index } of line.matchAll(PLACEHOLDER)) {
      const place = placeAt(index)
      const before = index + found.length === end ? line.slice(0, index) : undefined
      const isInclude = space === "template" && body !== undefined && before?.trim() === ""
      const slot = attempt(found, place, () => {
        if (!isInclude) return { value: this.#scope.evaluate(space, body), isText: space === "file" }
        this.#include(body.trim(), indent + before, sheet)
        return undefined
      })
      if (!slot) return
      if (isInclude && "faults" in slot) return void sheet.faults.push(...slot.faults)
      if (done === 0) sheet.write(indent, () => placeAt(0))
      copy(done, index)
      done = index + found.length
      const keyIndent = "value" in slot && isCollection(slot.value) ? KEY_ALONE.exec(before ?? "")?.[1] : undefined
      if (keyIndent === undefined || !("value" in slot)) sheet.reserve(slot, place)
      else {
        // As a block, so that the lines below it can add to it.
        const block = stringify(slot.value, { lineWidth: 0, aliasDuplicateObjects: false, nullStr: "" }).slice(0, -1)
        sheet.write(indented(`\n${block}`, " ".repeat(indent.length + keyIndent.length + 2)), () => place)
        return
      }
    }
    if (done === 0 && line !== "") sheet.write(indent, () => placeAt(0))
    copy(done)
  }
}

function attempt(placeholder: string, place: Place, evaluate: () => Slot | undefined): Slot | undefined {
  try {
    return evaluate()
  } catch (error) {
    if (error instanceof Faulty && !(error instanceof Overrun)) return { faults: error.faults }
    if (!(error instanceof Mistake)) throw error
    const fault = { ...place, message: `${placeholder.slice(0, 200)} ${error.message}` }
    if (error.isFatal) throw new Overrun(fault)
    return { faults: [fault] }
  }
}
