export class QueryFault extends Error {
  constructor(
    message: string,
    /** Where in the query, in UTF-16 units. */
    readonly offset: number,
  ) {
    super(message)
  }
}

export interface Token {
  readonly kind: "word" | "number" | "string" | "sign" | "end"
  /** A string's is its value. */
  readonly text: string
  readonly offset: number
}

const TOKEN =
  /(?<blank>\s+|#.*)|(?<word>[A-Za-z_]\w*)|(?<number>-?\d[\w.]*)|(?<string>"(?:[^"\\\n]|\\.)*"|`[^`]*`)|(?<sign>\|[=~]|![=~]|=[=~]|[<>]=|[^"`])/uy

const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t", "\\": "\\", '"': '"' }

function stringIn(written: string, offset: number): string {
  const inner = written.slice(1, -1)
  if (written.startsWith("`")) return inner
  return inner.replace(/\\(?:x[0-7][\da-fA-F]|u[\da-fA-F]{4}|.)/gu, (found, at: number) => {
    const plain = found.length > 3 ? String.fromCharCode(Number.parseInt(found.slice(2), 16)) : ESCAPES[found.slice(1)]
    if (plain !== undefined) return plain
    throw new QueryFault(`${found} is not an escape; double the backslash, or quote with backticks`, offset + 1 + at)
  })
}

/** Reads a query one token at a time, so that the first fault is the one reported. */
export class Scanner {
  private offset = 0
  next: Token

  constructor(private readonly query: string) {
    this.next = this.read()
  }

  take(): Token {
    const taken = this.next
    this.next = this.read()
    return taken
  }

  sees(...texts: readonly string[]): boolean {
    return this.next.kind !== "string" && texts.includes(this.next.text)
  }

  /** Takes the next token if it is one of these. */
  accept<Text extends string>(...texts: readonly Text[]): Text | undefined {
    return this.sees(...texts) ? (this.take().text as Text) : undefined
  }

  expect<Text extends string>(...texts: readonly Text[]): Text {
    return this.accept(...texts) ?? this.lack(texts.join(" or "))
  }

  expectKind(kind: Token["kind"], what: string): Token {
    return this.next.kind === kind ? this.take() : this.lack(what)
  }

  lack(what: string): never {
    const { kind, text, offset } = this.next
    const found = kind === "end" ? "the end" : kind === "string" ? "a string" : text
    throw new QueryFault(`expected ${what}, but found ${found}`, offset)
  }

  private read(): Token {
    while (this.offset < this.query.length) {
      const { offset } = this
      TOKEN.lastIndex = offset
      const [kind, text] = Object.entries(TOKEN.exec(this.query)?.groups ?? {}).find(([, found]) => found) ?? []
      if (text === undefined) throw new QueryFault("this string has no closing quote", offset)
      this.offset += text.length
      if (kind !== "blank")
        return { kind: kind as Token["kind"], text: kind === "string" ? stringIn(text, offset) : text, offset }
    }
    return { kind: "end", text: "", offset: this.offset }
  }
}
