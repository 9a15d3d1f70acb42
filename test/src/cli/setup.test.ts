import { execFileSync, spawnSync } from "node:child_process"
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { candidatesFor } from "../../../src/cli/commands/completion.ts"
import { buildProgram } from "../../../src/cli/program.ts"
import { describeWith } from "../../support/needs.ts"
import { RUNE, removeDir, runRune, scratchDir } from "../../support/rune.ts"

const home = scratchDir()
afterAll(() => removeDir(home))

describe("install-service", () => {
  const install = (args, env?) => runRune(["install-service", ...args], { home, env })

  it("prints a unit that leaves workloads running, with absolute paths and no key", async () => {
    const flags = ["--join-token-file=join.token", "--data-dir", 'my "100%" $data']
    const { stdout, stderr } = await install(["--print", "agent", ...flags], { RUNE_MASTER_KEY: "hush" })
    expect(stdout.split("\n")).toEqual(
      expect.arrayContaining([
        `ExecStart=${process.execPath} ${RUNE} agent --join-token-file ${home}/join.token --data-dir "${home}/my \\"100%%\\" $$data"`,
        "KillMode=process",
      ]),
    )
    expect(stdout).not.toContain("hush")
    expect(stderr).toContain("/etc/default/runelog")
  })

  it.each([
    ["dev", "Allowed choices"],
    ["server --advertize 10.0.0.1", "does not take --advertize"],
    ["server --print", 'go before "server"'],
    ["agent --network host", "Allowed choices"],
    ["agent --label tier", "key=value"],
  ])("refuses %s", async (line, message) => {
    const refusal = await install(["--unit", "bad.service", ...line.split(" ")])
    expect(refusal).toMatchObject({ code: 2, stderr: expect.stringContaining(message) })
    expect(existsSync(join(home, "bad.service"))).toBe(false)
  })

  describeWith(["systemd-analyze"], "on disk", () => {
    it("is valid for systemd, and is replaced only by force", async () => {
      const unit = join(home, "runelog.service")
      const codeOf = async (...args) => (await install(["--unit", unit, ...args])).code
      expect([await codeOf("server"), await codeOf("server"), await codeOf("agent")]).toEqual([0, 0, 5])
      expect(readFileSync(unit, "utf8")).toContain("server --data-dir /var/lib/runelog\n")
      expect(await codeOf("--force", "agent", "--config", "a\nb.yaml")).toBe(0)
      const { status, stderr } = spawnSync("systemd-analyze", ["verify", unit], { encoding: "utf8" })
      expect([status, stderr.match(/.*runelog\.service.*/g)]).toEqual([0, null])
    })
  })
})

describe("completion", () => {
  const program = buildProgram()

  it.each([
    ["cluster up", ["upgrade"]],
    ["help cluster upgrade f", ["finalize"]],
    ["--context prod cluster token --role ", ["server", "agent"]],
    ["apply --dry", ["--dry-run"]],
    ["get servicea", ["serviceaccounts"]],
    ["get -n shop services --output=y", ["--output=yaml"]],
    ["get services ", []],
    ["exec web -- ls -", []],
    ["__", []],
  ])("of `%s`", (line, expected) =>
    expect(candidatesFor(program, line.split(" ")).map(([word]) => word)).toEqual(expected),
  )

  const env = { HOME: home, TERM: "dumb", PATH: `${join(home, "bin")}:${process.env.PATH}` }
  const shell = (name, ...args) => execFileSync(name, args, { cwd: home, env, encoding: "utf8", timeout: 120_000 })

  beforeAll(() => {
    mkdirSync(join(home, "bin"))
    symlinkSync(RUNE, join(home, "bin", "rune"))
    writeFileSync(join(home, "shop.yaml"), "")
  })

  describeWith(["zsh", "fish"], "in a shell", () => {
    it.each([
      ["bash --norc --noediting -o emacs", "source <(rune completion bash)"],
      ["zsh -f", "autoload compinit; compinit -uD; source <(rune completion zsh)"],
    ])("%s completes commands, values and files", (command, setUp) => {
      const keys = `${setUp}; rune() { [[ $1 == __complete ]] && command rune "$@" || echo "$*" >> ran; }
rune cluster upg\tfin\t
rune get nodes --output=ya\t
rune cast sho\t
exit
`
      writeFileSync(join(home, "ran"), "")
      shell("zsh", "-fc", 'zmodload zsh/zpty; zpty own "$0 -i"; zpty -wn own "$1"; zpty -r own', command, keys)
      expect(readFileSync(join(home, "ran"), "utf8")).toBe(
        "cluster upgrade finalize\nget nodes --output=yaml\ncast shop.yaml\n",
      )
    })

    it("fish does too", () => {
      const lines = ["cluster upgrade ", "get nodes --output=ya", "cast sho"].map(
        (line) => `complete -C 'rune ${line}'`,
      )
      const offered = shell("fish", "--no-config", "-c", `rune completion fish | source; ${lines.join("; ")}`)
      expect(offered.match(/^\S+/gm)).toEqual(["finalize", "help", "--output=yaml", "shop.yaml"])
    })
  })
})
