import { useLayoutEffect, useReducer } from "preact/hooks"

/** A value that components follow. */
export class Cell<Value> {
  #value: Value
  readonly #listeners = new Set<() => void>()

  constructor(value: Value) {
    this.#value = value
  }

  get value(): Value {
    return this.#value
  }

  set(value: Value): void {
    if (value === this.#value) return
    this.#value = value
    for (const listener of [...this.#listeners]) listener()
  }

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }
}

export function useCell<Value>(cell: Cell<Value>): Value {
  const [, redraw] = useReducer((count: number, _: undefined) => count + 1, 0)
  useLayoutEffect(() => cell.subscribe(() => redraw(undefined)), [cell])
  return cell.value
}

/** A text that outlasts the page, and that every tab shares. */
export function remembered(key: string): Cell<string | undefined> {
  const read = (): string | undefined => localStorage.getItem(key) ?? undefined
  const cell = new Cell(read())
  cell.subscribe(() =>
    cell.value === undefined ? localStorage.removeItem(key) : localStorage.setItem(key, cell.value),
  )
  addEventListener("storage", () => cell.set(read()))
  return cell
}

export const isVisible = new Cell(!document.hidden)
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden))

export const sleep = (milliseconds: number): Promise<void> => new Promise((wake) => setTimeout(wake, milliseconds))
