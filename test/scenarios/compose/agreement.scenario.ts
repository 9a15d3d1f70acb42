import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { describeWith } from "../../support/needs.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { writeTree } from "../../support/tree.ts"
import { readingsOf } from "./agreement.ts"
import { PROJECTS } from "./projects.ts"

describeWith(["docker-compose"], "what is read agrees with docker compose config", () => {
  it.each(Object.entries(PROJECTS))("on %s", (_, { files, env }) => {
    const home = scratchDir()
    onTestFinished(() => removeDir(home))
    const { ours, theirs } = readingsOf(writeTree(join(home, "My Project"), files), env)
    expect(ours).toEqual(theirs)
    expect(ours).not.toEqual({})
  })

  it("on the example", () => {
    const { ours, theirs } = readingsOf("examples/compose", { DB_PASSWORD: "x" })
    expect(ours).toEqual(theirs)
  })
})
