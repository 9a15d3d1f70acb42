import { cpSync, lstatSync, readdirSync, readFileSync } from "node:fs"
import { contentsOf, placesWith } from "../../support/planted.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"

/** Looks through places for secrets, and for a public text that shows whether a place can be read at all. */
export class Search {
  places = new Set()
  withSecret = new Set()
  withControl = new Set()

  constructor(secrets, control) {
    Object.assign(this, { secrets, control })
  }

  look(place, content) {
    const holds = (text) => placesWith(text, { content }).length > 0
    this.places.add(place)
    if (holds(this.control)) this.withControl.add(place)
    if (this.secrets.some(holds)) this.withSecret.add(place)
  }

  /** Links are left out: they lead to the instances' mounts, which are in memory. */
  async lookInDataOf(node) {
    const copy = scratchDir()
    try {
      node.signal("SIGSTOP")
      cpSync(node.dataDir, copy, { recursive: true, filter: (path) => !lstatSync(path).isSymbolicLink() })
      node.signal("SIGCONT")
      for (const [path, content] of Object.entries(await contentsOf(copy))) this.look(`${node.name}/${path}`, content)
    } finally {
      removeDir(copy)
    }
  }
}

/** Gathers the argument lists of running processes, those in containers too, until it is stopped. */
export function watchArguments() {
  const seen = new Set()
  const timer = setInterval(() => {
    for (const pid of readdirSync("/proc").filter(Number))
      try {
        seen.add(readFileSync(`/proc/${pid}/cmdline`, "utf8"))
      } catch {
        // It has just ended.
      }
  }, 100)
  return { seen, stop: () => clearInterval(timer) }
}
