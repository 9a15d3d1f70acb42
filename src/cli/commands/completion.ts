import type { Command, Option } from "commander"
import { PLURALS } from "../targets.ts"

/** Each asks `rune` itself, so it stays right across upgrades. Where `rune` offers nothing, it completes file names. */
const SCRIPTS = {
  bash: `_rune() {
  local words candidate line=\${COMP_LINE:0:COMP_POINT}
  read -ra words <<< "$line"
  [[ $line == *' ' ]] && words+=('')
  COMPREPLY=()
  while IFS=$'\\t' read -r candidate _; do
    COMPREPLY+=("\${candidate#*=}")
  done < <(rune __complete -- "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _rune rune
`,
  zsh: `#compdef rune
_rune() {
  local -a candidates=(\${(f)"$(rune __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  candidates=(\${\${candidates/$'\\t'/:}%:})
  if (( $#candidates )); then _describe rune candidates; else _files; fi
}
if [[ $funcstack[1] == _rune ]]; then _rune "$@"; else compdef _rune rune; fi
`,
  fish: `function __rune_complete
  set -l word (commandline -ct)
  set -l words (commandline -opc)
  set -e words[1]
  set -l candidates (rune __complete -- $words "$word" 2>/dev/null)
  if set -q candidates[1]
    printf '%s\\n' $candidates
  else
    __fish_complete_path "$word"
  end
end
complete -c rune -f -a '(__rune_complete)'
`,
}

export const printScript = async (shell: keyof typeof SCRIPTS): Promise<void> =>
  void process.stdout.write(SCRIPTS[shell])

type Candidate = readonly [word: string, description?: string]

const optionOf = ({ options }: Command, word: string): Option | undefined =>
  options.find(({ long, short }) => word === long || word === short)

const plain = (words: readonly string[] = [], prefix = ""): Candidate[] => words.map((word) => [prefix + word])

export function candidatesFor(program: Command, words: readonly string[]): Candidate[] {
  let command = program
  let operands = 0
  let awaiting: Option | undefined
  for (const word of words.slice(0, -1)) {
    if (word === "--") return []
    const child = command.commands.find((one) => one.name() === word || one.aliases().includes(word))
    if (awaiting) awaiting = undefined
    else if (word.startsWith("-")) awaiting = optionOf(command, word)?.required ? optionOf(command, word) : undefined
    else if (child && operands === 0) command = child
    else if (word !== "help") operands += 1
  }
  const typed = words.at(-1) ?? ""
  const help = command.createHelp()
  function all(): Candidate[] {
    if (awaiting) return plain(awaiting.argChoices)
    const [, flag] = /^(--[^=]+)=/.exec(typed) ?? []
    if (flag) return plain(optionOf(command, flag)?.argChoices, `${flag}=`)
    if (typed.startsWith("-"))
      return help.visibleOptions(command).map(({ long, short, description }) => [long ?? short ?? "", description])
    const argument = command.registeredArguments[operands]
    const children = operands === 0 ? help.visibleCommands(command) : []
    return [
      ...children.map((child): Candidate => [child.name(), child.description()]),
      ...plain(argument?.name() === "kind" ? PLURALS : argument?.argChoices),
    ]
  }
  return all().filter(([word]) => word.startsWith(typed))
}

export function complete(program: Command, words: readonly string[]): void {
  const lines = candidatesFor(program, words).map(([word, description = ""]) => `${word}\t${description}\n`)
  process.stdout.write(lines.join(""))
}
