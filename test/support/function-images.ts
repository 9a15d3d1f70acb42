import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { tarballOf } from "../scenarios/production/images.ts"
import { BUSYBOX } from "./hosts.ts"

export const IMAGES = { node: "node:local", python: "python:local", shell: BUSYBOX }

const RECIPES = {
  node: () => ({ programs: [process.execPath], scripts: { "/bin/node": `#!/bin/sh\nexec ${process.execPath} "$@"` } }),
  python() {
    const library = String(execFileSync("/usr/bin/python3", ["-c", "import os; print(os.__file__, end='')"])).slice(
      0,
      -6,
    )
    const unwanted = /^(config-|test$|sitecustomize)/
    const trees = readdirSync(library).flatMap((name) => (unwanted.test(name) ? [] : join(library, name)))
    return { programs: ["/usr/bin/python3"], trees }
  },
}

/** Makes an image of this machine's own interpreter. */
export async function importImage(docker, language) {
  const [repo, tag] = IMAGES[language].split(":")
  const progress = await docker.importImage(tarballOf(language, RECIPES[language]()), { repo, tag })
  await once(progress.resume(), "end")
}
