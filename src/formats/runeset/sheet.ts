import type { Fault, Place } from "../fault.ts"
import type { Rendering } from "../sources.ts"
import { extentOf, parseTrees, type Scalar, scalar, type Tree } from "../tree.ts"
import { isValues, type Value, valueIn } from "../values.ts"
import { textOf } from "./scope.ts"

/** What a placeholder came to. A fault counts only if the slot is read, so one in a comment does no harm. */
export type Slot = { readonly value: Value; readonly isText?: boolean } | { readonly faults: readonly Fault[] }

/** Noncharacters around a slot's number: one word to YAML, wherever it stands. */
const TOKEN = /\uFDE0(\d+)\uFDE1/g

function guessed(text: string): unknown {
  if (text === "") return null
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true"
  return /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text
}

function treeOf(value: Value, offset: number): Tree {
  if (typeof value !== "object" || value === null) return scalar(offset, textOf(value), guessed(textOf(value)))
  if (!isValues(value)) {
    const items = value.map((item) => treeOf(item, offset))
    return { shape: "list", items, ...extentOf(offset, items) }
  }
  const pairs = Object.entries(value).map(([key, inner]) => ({
    key: scalar(offset, key, key),
    value: treeOf(inner, offset),
  }))
  const parts = pairs.flatMap((pair) => [pair.key, pair.value])
  return { shape: "mapping", pairs, ...extentOf(offset, parts) }
}

/** Text such as `[a, b]` stays text, unless it stands where no text can. */
function withCollection(text: Scalar): Scalar {
  const ignore = (): void => {}
  const [tree] = /^[[{]/.test(text.text) ? parseTrees(text.text, ignore) : []
  return tree && tree.shape !== "scalar" ? { ...text, collection: treeOf(valueIn(tree, ignore), text.offset) } : text
}

/**
 * A rendered template. Values stand in it as tokens, and take their places only after YAML has been parsed, so no value
 * can change the structure. Every stretch of it remembers where it was written.
 */
export class Sheet implements Rendering {
  text = ""
  readonly faults: Fault[] = []
  readonly #slots: Slot[] = []
  readonly #stretches: { readonly start: number; readonly placeAt: (offset: number) => Place }[] = []

  /** `placeAt` takes an offset within this text. */
  write(text: string, placeAt: (offset: number) => Place): void {
    this.#stretches.push({ start: this.text.length, placeAt })
    this.text += text
  }

  reserve(slot: Slot, place: Place): void {
    this.write(`\uFDE0${this.#slots.push(slot) - 1}\uFDE1`, () => place)
  }

  placeAt(offset: number): Place {
    let [low, high] = [0, this.#stretches.length - 1]
    while (low < high) {
      const middle = Math.ceil((low + high) / 2)
      if ((this.#stretches[middle]?.start ?? 0) <= offset) low = middle
      else high = middle - 1
    }
    const stretch = this.#stretches[low]
    return stretch ? stretch.placeAt(offset - stretch.start) : { file: "" }
  }

  filledIn(text: string): string {
    return text.replace(TOKEN, (token, number) => {
      const slot = this.#slots[Number(number)]
      if (slot && "faults" in slot) this.faults.push(...slot.faults)
      return slot && "value" in slot ? textOf(slot.value) : token
    })
  }

  fill(written: Scalar, isPlain: boolean): Tree {
    const { offset, text } = written
    const [first] = text.matchAll(TOKEN)
    if (!first) return written
    const slot = isPlain && first[0] === text ? this.#slots[Number(first[1])] : undefined
    if (slot && "value" in slot && !slot.isText) {
      const tree = treeOf(slot.value, offset)
      return tree.shape === "scalar" ? withCollection(tree) : tree
    }
    const filled = this.filledIn(text)
    return scalar(offset, filled, isPlain && !slot ? guessed(filled) : filled)
  }
}
