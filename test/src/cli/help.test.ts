import { split } from "shlex"
import { expect, it } from "vitest"
import { buildProgram } from "../../../src/cli/program.ts"
import { all, examplesOf, pathOf } from "../../support/commands.ts"

/** The command that a line would run. It throws what the user would be told. */
function commandRunBy(line) {
  const program = buildProgram()
  const reached = []
  for (const command of all(program)) {
    command.configureOutput({
      outputError: (text) => {
        throw new Error(`rune ${line}: ${text}`)
      },
    })
    if (command._actionHandler) command.action(() => void reached.push(pathOf(command)))
  }
  const words = split(line)
  const end = words.findIndex((word) => /^([|<>#]|>>|&&)$/.test(word))
  program.parse(end < 0 ? words : words.slice(0, end), { from: "user" })
  return reached[0]
}

it.each(all(buildProgram()).map((command) => [pathOf(command), command]))(
  "%s says what it does, with an example of itself, and its examples parse",
  (path, command) => {
    expect(command.description()).not.toBe("")
    const reached = examplesOf(command).map(commandRunBy)
    expect(reached.filter((one) => `${one} `.startsWith(`${path} `))).not.toEqual([])
  },
)
