import { createInterface } from "node:readline"
import { Writable } from "node:stream"
import { complaintOf, under } from "../../domain/app/answers.ts"
import type { AppForm, Question } from "../../domain/app/form.ts"
import type { Given, Order } from "../../domain/app/order-spec.ts"
import { textAt } from "../formats/app/read.ts"
import { Failure } from "./failure.ts"
import { note, printable } from "./output.ts"

type Answers = Record<string, unknown>

/** Asks an app's questions on the terminal. */
class Interview {
  private isHidden = false
  private readonly screen = new Writable({
    write: (bytes, _, done) => {
      if (!this.isHidden) process.stderr.write(bytes)
      done()
    },
  })
  private readonly terminal = createInterface({
    input: process.stdin,
    output: this.screen,
    terminal: true,
    historySize: 0,
  })
  /** Lines that are typed ahead wait here. */
  private readonly lines = this.terminal[Symbol.asyncIterator]()

  /** With `asksAll`, also what has a default or is generated. */
  constructor(private readonly asksAll: boolean) {}

  close(): void {
    this.terminal.close()
  }

  async line(prompt: string, isHidden = false): Promise<string> {
    this.terminal.setPrompt(printable(prompt))
    this.terminal.prompt()
    this.isHidden = isHidden
    const { done, value } = await this.lines.next()
    this.isHidden = false
    if (isHidden || done) note("")
    if (done) throw new Failure("Nothing was changed.")
    return value
  }

  async mapping(questions: readonly Question[], given: unknown, prefix = ""): Promise<Answers> {
    const answers: Answers = { ...(given as object) }
    for (const question of questions) {
      const answer = await this.answer(question, under(given, question.name), prefix + question.name)
      if (answer !== undefined) answers[question.name] = answer
    }
    return answers
  }

  private async answer(question: Question, given: unknown, path: string): Promise<unknown> {
    const { type, items = [], isAnswered } = question
    if (type === "group" && typeof given !== "string") return this.mapping(items, given, `${path}.`)
    if (given !== undefined || isAnswered) return given
    if (type !== "array_group") return this.text(question, path)
    const rows: Answers[] = []
    do rows.push(await this.mapping(items, {}, `${path}.${rows.length}.`))
    while (this.asksAll && /^y/i.test(await this.line(`Add another row to ${path}? [y/N] `)))
    return rows
  }

  private async text(question: Question, path: string): Promise<string | undefined> {
    const { name, type, title, prompt, description, isGenerated, isMultiline, isSensitive } = question
    const fallback = isGenerated ? "generated" : question.default?.replace(/\n.*/s, "...")
    if (fallback !== undefined && !this.asksAll) return undefined
    for (const hint of [description, prompt].filter(Boolean)) note(`${hint}`)
    const label = `${title ? `${title} (${path})` : path}${isMultiline ? ", or @FILE" : ""}`
    for (;;) {
      const typed = await this.line(`${label}${fallback ? ` [${fallback}]` : ""}: `, isSensitive && !isMultiline)
      if (typed === "" && fallback !== undefined) return undefined
      const text = isMultiline && typed.startsWith("@") ? await contentOf(typed.slice(1)) : typed
      const complaint = text ? complaintOf({ name, type }, text) : undefined
      if (complaint) note(`It ${complaint}.`)
      else if (text) return text
    }
  }
}

const contentOf = (file: string): Promise<string | undefined> =>
  textAt(file).then(
    ({ text }) => text,
    (error: Error) => void note(error.message),
  )

/** Completes an order. Whoever has given values already is asked only for what is missing. */
export async function interview(form: AppForm, { values = {}, bind = {} }: Order): Promise<Order> {
  const talk = new Interview(Object.keys(values).length === 0)
  try {
    const chosen = { ...bind }
    for (const { spec, app, candidates } of form.depends)
      while (!app && candidates.length > 0 && !under(chosen, spec)) {
        const typed = (await talk.line(`Which ${spec} (${candidates.join(", ")})? `)).trim()
        if (candidates.includes(typed)) chosen[spec] = typed
      }
    return { bind: chosen, values: (await talk.mapping(form.questions, values)) as Given }
  } finally {
    talk.close()
  }
}
