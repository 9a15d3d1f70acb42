/** A command and all that are under it. */
export const all = (command) => [command, ...command.commands.flatMap(all)]

export const pathOf = (command) => (command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name())

/** The lines of its help's examples, each without `rune`. */
export function examplesOf(command) {
  let help = ""
  command.configureOutput({ writeOut: (part) => (help += part) }).outputHelp()
  return help.split("\nExamples:\n")[1]?.match(/(?<=^ {2}rune ).*/gm) ?? []
}
