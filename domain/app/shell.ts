/** `${self.cfg.password}`, with the name as its one group. Any other `${...}` is not ours. */
export const VARIABLE = /\$\{((?:self|deps|app|ipk)\.[\w.-]+)\}/

/** Text as one word for `sh`. */
export const quoted = (text: string): string => `'${text.replaceAll("'", String.raw`'\''`)}'`

/** Text as one word, with a word of its own for each of the matches' one group. */
export const spliced = (text: string, pattern: RegExp, wordFor: (found: string) => string): string =>
  text
    .split(pattern)
    .map((piece, at) => (at % 2 === 1 ? wordFor(piece) : piece && quoted(piece)))
    .join("") || "''"

type Context = "code" | "parentheses" | "backquotes" | "case" | "single" | "double" | "heredoc" | "arithmetic"

interface Heredoc {
  /** Where its operator is in the output. */
  readonly position: number
  readonly operator: string
  readonly word: string
}

const MAX_NESTED_HEREDOCS = 8

const HEREDOC = String.raw`<<-?[ \t]*(?:'[^'\n]*'|"[^"\n]*"|\\?[^\s<>;&|()'"\\])+`
const AT_WORD = String.raw`(?<=^|[\s;&|(])`
const EXPANDING = String.raw`${VARIABLE.source}|\\[^]|\$\(\(?`
const CODE = String.raw`${EXPANDING}|<<<|${HEREDOC}|${AT_WORD}(?:#.*|case(?=\s+\S+\s+in\s)|esac\b)`

const tokenOf = (pattern: string): RegExp => new RegExp(`${pattern}|[^]`, "y")
const [IN_CODE, IN_TEXT, IN_SINGLE] = [tokenOf(CODE), tokenOf(EXPANDING), tokenOf(VARIABLE.source)]

const isCode = (context: Context): boolean => !["single", "double", "heredoc", "arithmetic"].includes(context)

const CLOSER: Partial<Record<Context, string>> = {
  parentheses: ")",
  arithmetic: ")",
  backquotes: "`",
  case: "esac",
  single: "'",
  double: '"',
}

const OPENED_ANYWHERE = new Map<string, Context[]>([
  ["$(", ["parentheses"]],
  ["$((", ["arithmetic", "arithmetic"]],
  ["`", ["backquotes"]],
])
const OPENED_IN_CODE = new Map<string, Context[]>([
  ...OPENED_ANYWHERE,
  ["(", ["parentheses"]],
  ["case", ["case"]],
  ["'", ["single"]],
  ['"', ["double"]],
])

function openedBy(token: string, context: Context): Context[] {
  if (context === "single") return []
  if (context === "arithmetic" && token === "(") return ["arithmetic"]
  return (isCode(context) ? OPENED_IN_CODE : OPENED_ANYWHERE).get(token) ?? []
}

/** Some shells run what they find in a variable's value during arithmetic, so only a number gets there. */
function expansionOf(slot: string, context: Context): string {
  if (context === "arithmetic") return `$(app_number "$${slot}")`
  if (context === "single") return `'"\${${slot}}"'`
  return isCode(context) ? `"\${${slot}}"` : `\${${slot}}`
}

class Binder {
  readonly slots = new Map<string, string>()

  bind(text: string, outermost: Context, depth = 0): string {
    const [contexts, output, heredocs] = [[outermost], [] as string[], [] as Heredoc[]]
    for (let at = 0; at < text.length; ) {
      const context = contexts.at(-1) ?? outermost
      const pattern = isCode(context) ? IN_CODE : context === "single" ? IN_SINGLE : IN_TEXT
      pattern.lastIndex = at
      const [token = "", name] = pattern.exec(text) ?? []
      at += token.length
      const [, operator, word] = (depth < MAX_NESTED_HEREDOCS && /^(<<-?)\s*([^<].*)/.exec(token)) || []
      if (operator && word) heredocs.push({ position: output.length, operator, word })
      IN_SINGLE.lastIndex = at
      const joinsVariable = token === "$" && context !== "single" && IN_SINGLE.exec(text)?.[1] !== undefined
      output.push(name ? this.expand(name, context) : joinsVariable ? "\\$" : token)
      if (token === CLOSER[context]) contexts.pop()
      else contexts.push(...openedBy(token, context))
      if (token === "\n" && isCode(context))
        for (const heredoc of heredocs.splice(0)) at = this.bindHeredoc(heredoc, text, at, output, depth)
    }
    return output.join("")
  }

  expand(name: string, context: Context): string {
    const slot = this.slots.get(name) ?? `app_${this.slots.size + 1}`
    this.slots.set(name, slot)
    return expansionOf(slot, context)
  }

  /** Gives the offset after its last line. One that expands nothing is made to, with the rest of it escaped. */
  private bindHeredoc(heredoc: Heredoc, text: string, start: number, output: string[], depth: number): number {
    const { position, operator, word } = heredoc
    const delimiter = word.replace(/['"\\]/g, "")
    const lastLine = new RegExp(`^${operator === "<<-" ? "\t*" : ""}${delimiter.replace(/\W/g, "\\$&")}$`, "gm")
    lastLine.lastIndex = start
    const { index: end = text.length, 0: closing = "" } = lastLine.exec(text) ?? {}
    const body = text.slice(start, end)
    if (delimiter === word) output.push(this.bind(body, "heredoc", depth + 1), closing)
    else if (!VARIABLE.test(body)) output.push(body, closing)
    else {
      const bare = delimiter.replace(/\W/g, "_")
      const pieces = body.split(VARIABLE)
      output[position] = operator + bare
      for (const [at, piece] of pieces.entries())
        output.push(at % 2 === 1 ? this.expand(piece, "heredoc") : piece.replace(/[\\$`]/g, "\\$&"))
      output.push(bare)
    }
    output.push("\n")
    return end + closing.length + 1
  }
}

/**
 * Makes each of an app's variables a variable of the shell, quoted as its place needs. No value is ever written into
 * the script, so none can be taken for code, or be seen among a process's arguments.
 */
export function bindVariables(script: string, directory: string): { lookups: string[]; body: string } {
  const binder = new Binder()
  const entering = `cd ${spliced(directory, VARIABLE, (name) => binder.expand(name, "code"))}`
  const body = `${entering}\n${binder.bind(script.replace(/\r\n/g, "\n"), "code")}`
  return { lookups: Array.from(binder.slots, ([name, slot]) => `app_lookup ${name}; ${slot}=$app_value`), body }
}
