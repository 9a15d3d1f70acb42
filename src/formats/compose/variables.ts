import { MAX_NESTING, MAX_OBJECT_BYTES } from "../../../domain/core/limits.ts"

export type Lookup = (name: string) => string | undefined

export interface Listener {
  /** It never quotes the text, which may be a secret. */
  complain(message: string): void
  /** A variable with no value and no default has been taken for empty text. */
  miss(name: string): void
}

const REFERENCE = /\$(?:\$|([A-Za-z_]\w*)|\{(?:([A-Za-z_]\w*)(\}|:?[-+?]))?)/g

/** Where the braces that are open at `from` close. If they never do, at the last closing brace. */
function closingOf(text: string, from: number): number {
  let [depth, last] = [1, -1]
  for (let at = from; at < text.length && depth > 0; at++) {
    if (text[at] === "{") depth += 1
    if (text[at] === "}") [depth, last] = [depth - 1, at]
  }
  return last
}

/** `$NAME`, `${NAME}`, `$$`, and `${NAME-x}`, `${NAME+x}` and `${NAME?x}`, in which a colon takes empty for unset. */
export function interpolated(text: string, lookup: Lookup, listener: Listener, depth = 0): string {
  const references = new RegExp(REFERENCE)
  let [result, done] = ["", 0]
  for (let found = references.exec(text); found; found = references.exec(text)) {
    const [written, bare, name = bare, operator = "}"] = found
    result += text.slice(done, found.index)
    done = references.lastIndex
    const end = operator === "}" ? done - 1 : closingOf(text, done)
    if (written === "$$") result += "$"
    else if (name === undefined || end < 0 || depth > MAX_NESTING) {
      listener.complain(`has a \${ that is no \${NAME} or \${NAME:-default}; write $$ for a dollar sign`)
      return ""
    } else {
      const operand = (): string => interpolated(text.slice(done, end), lookup, listener, depth + 1)
      result += substitute(name, lookup(name), operator, operand, listener)
      references.lastIndex = done = end + 1
    }
    if (result.length > MAX_OBJECT_BYTES) {
      listener.complain("is over the limit of 1 MiB once its variables are filled in")
      return ""
    }
  }
  return result + text.slice(done)
}

function substitute(
  name: string,
  value: string | undefined,
  operator: string,
  operand: () => string,
  listener: Listener,
): string {
  const isSet = operator.startsWith(":") ? Boolean(value) : value !== undefined
  if (operator.endsWith("+")) return isSet ? operand() : ""
  if (isSet) return value ?? ""
  if (operator.endsWith("-")) return operand()
  if (operator === "}") listener.miss(name)
  else listener.complain([`needs a value for the variable ${name}`, operand()].filter(Boolean).join(": "))
  return ""
}

/** A project's variables, strongest first. It keeps track of those that are asked for. */
export class Variables {
  constructor(
    private readonly layers: readonly ReadonlyMap<string, string | undefined>[],
    readonly used = new Map<string, string | undefined>(),
  ) {}

  readonly peek: Lookup = (name) => this.layers.find((layer) => layer.has(name))?.get(name)

  readonly get: Lookup = (name) => {
    const value = this.peek(name)
    this.used.set(name, value ?? this.used.get(name))
    return value
  }

  over(weaker: ReadonlyMap<string, string>): Variables {
    return new Variables([...this.layers, weaker], this.used)
  }

  under(stronger: ReadonlyMap<string, string>): Variables {
    return new Variables([stronger, ...this.layers], this.used)
  }
}
