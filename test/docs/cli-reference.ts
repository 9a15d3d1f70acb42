import { buildProgram } from "../../src/cli/program.ts"
import { examplesOf, pathOf } from "../support/commands.ts"
import { code, NOTICE, page, prose, table } from "./markdown.ts"

const childrenOf = (command) =>
  command
    .createHelp()
    .visibleCommands(command)
    .filter((child) => child.name() !== "help")

const isConnection = (option) => option.helpGroupHeading === "Connection:"

function rowsOf(command, isShown) {
  const help = command.createHelp()
  const options = command.options.filter((option) => !option.hidden && isShown(option))
  return [
    ...help.visibleArguments(command).map((one) => [code(one.name()), prose(help.argumentDescription(one))]),
    ...options.map((one) => [
      code(one.flags),
      prose(`${one.mandatory ? "required: " : ""}${help.optionDescription(one)}`),
    ]),
  ]
}

/** A group that does nothing itself is only its description. */
function sectionsOf(command, level) {
  const children = childrenOf(command)
  const rows = rowsOf(command, (option) => !isConnection(option))
  const operands = command.registeredArguments.map((one) => {
    const name = `${one.name()}${one.variadic ? "..." : ""}`
    return one.required ? ` <${name}>` : ` [${name}]`
  })
  const aliases = command.aliases().map((alias) => ` Also ${code(alias)}.`)
  const examples = children.length === 0 || rows.length > 0 ? examplesOf(command) : []
  return [
    `${"#".repeat(level)} ${pathOf(command)}`,
    `${operands.length > 0 ? `${code(pathOf(command) + operands.join(""))}: ` : ""}${prose(command.description())}.${aliases.join("")}`,
    rows.length > 0 && table(["Argument or flag", "Meaning"], rows),
    examples.length > 0 && ["```sh", ...examples.map((line) => `rune ${line}`), "```"].join("\n"),
    ...children.flatMap((child) => sectionsOf(child, 3)),
  ]
}

export function cliReference() {
  const program = buildProgram()
  const commands = childrenOf(program).toSorted((a, b) => (a.name() < b.name() ? -1 : 1))
  return page(
    "# CLI reference",
    `${NOTICE} [The CLI](cli.md) explains the config, the formats and the exit codes.`,
    commands.map((command) => `[${command.name()}](#rune-${command.name()})`).join(", "),
    "Every command that calls a cluster takes these:",
    table(["Flag", "Meaning"], rowsOf(program, isConnection)),
    commands.map((command) => sectionsOf(command, 2)),
  )
}
