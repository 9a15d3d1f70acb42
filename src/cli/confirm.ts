import { createInterface } from "node:readline"
import { printable } from "./output.ts"

/** Asks on the terminal. Anything but yes is no. */
export async function confirmed(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const answer = await new Promise<string>((resolve) => {
    terminal.once("close", () => resolve(""))
    terminal.question(printable(`${question} [y/N] `), resolve)
  })
  terminal.close()
  return /^y(es)?$/i.test(answer.trim())
}
