import { existsSync, realpathSync } from "node:fs"
import { open, rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { text } from "node:stream/consumers"
import * as Record from "effect/Record"
import { LOCK_FILE } from "../../../domain/stack/stack-spec.ts"
import { quoted } from "../../contract/hcl.ts"
import type { ProcessId } from "../../contract/process-table.ts"
import type { Briefing } from "../../ports/stacks.ts"
import { inherited } from "../process/program.ts"
import { locate, TOOL_PATH } from "../process/tools.ts"
import { adoptionsOf } from "./documents.ts"
import { type Call, type Exit, MAX_OUTPUT_BYTES, runProgram } from "./program.ts"
import { PLAN_FILE, type Workspace } from "./workspace.ts"

const CONFIG_FILE = ".runelog.tofurc"
const SEED_FILE = ".runelog.seed"
const OUTPUT_FILE = ".runelog.output"
const BACKEND_FILE = "zz_runelog_backend.tf"
const BACKEND_OVERRIDE_FILE = "zz_runelog_backend_override.tf"
export const IMPORTS_FILE = "zz_runelog_imports.tf"
export const VARIABLES_FILE = "zz_runelog_override.tf"

const LOCAL_BACKEND = 'terraform {\n  backend "local" {}\n}\n'

/** No connection can be made to port 0, and without a PATH there is no `git`. */
const OFFLINE = { PATH: "", HTTP_PROXY: "http://127.0.0.1:0", HTTPS_PROXY: "http://127.0.0.1:0", NO_PROXY: "-" }

export const findTofu = (): string | undefined => locate("tofu", TOOL_PATH)

/** Unless one is named: the node's own folder, and the one where conda puts providers. */
export const mirrorsFor = (tofu: string, dataDir: string, named?: string): string[] =>
  (named ? [named] : [join(dataDir, "providers"), join(dirname(realpathSync(tofu)), "../plugins")]).filter(existsSync)

/** The passphrase is a key already, so stretching it gets the least effort that OpenTofu allows. */
const encryptionWith = (passphrase: string): string => `
key_provider "pbkdf2" "runelog" {
  passphrase    = ${quoted(passphrase)}
  iterations    = 200000
  hash_function = "sha256"
}
method "aes_gcm" "runelog" {
  keys = key_provider.pbkdf2.runelog
}
${["state", "plan"].map((what) => `${what} {\n  method   = method.aes_gcm.runelog\n  enforced = true\n}\n`).join("")}`

/** The real `tofu`, on one root. Secrets reach it only through its environment. */
export class Tofu {
  readonly env: NodeJS.ProcessEnv

  constructor(
    private readonly path: string,
    readonly mirrors: readonly string[],
    private readonly workspace: Workspace,
    private readonly briefing: Briefing,
    private readonly signal: AbortSignal,
  ) {
    const docker = Record.filter(process.env, (_, name) => name.startsWith("DOCKER_"))
    this.env = { ...inherited(), ...docker, ...Record.map(briefing.env, ({ value }) => value) }
  }

  /** The root's own files, and ours. */
  files(): Record<string, string> {
    const { root, lock = "", variables, purpose } = this.briefing
    // With no mirror at all, OpenTofu would ask a registry.
    const mirrors = this.mirrors.length > 0 ? this.mirrors : [this.workspace.pathOf(".terraform/no-mirror")]
    const sources = mirrors.map((path) => `  filesystem_mirror {\n    path = ${quoted(path)}\n  }\n`)
    const imports = Object.entries(purpose === "destroy" ? {} : (root.adopt ?? {}))
    return {
      [LOCK_FILE]: lock,
      ...root.files,
      [CONFIG_FILE]: `provider_installation {\n${sources.join("")}}\n`,
      [SEED_FILE]: JSON.stringify({ version: 4, serial: 0, lineage: "runelog" }),
      // The first clashes with a backend of the root's own, and the second wins over any override.
      [BACKEND_FILE]: LOCAL_BACKEND,
      [BACKEND_OVERRIDE_FILE]: LOCAL_BACKEND,
      [IMPORTS_FILE]: imports.map(([to, id]) => `import {\n  to = ${to}\n  id = ${quoted(id)}\n}\n`).join(""),
      // An override also fails for a variable that the root does not declare.
      [VARIABLES_FILE]: Object.entries(variables)
        .map(([name, { isSecret }]) => `variable "${name}" {${isSecret ? " sensitive = true " : ""}}\n`)
        .join(""),
    }
  }

  init(): Promise<Exit> {
    const isPinned = Object.hasOwn(this.briefing.root.files ?? {}, LOCK_FILE) || this.briefing.stage !== "Planning"
    const flags = ["-json", "-input=false", ...(isPinned ? ["-lockfile=readonly"] : [])]
    return this.run(["init", ...flags], {}, OFFLINE)
  }

  /** With no state to start from, what OpenTofu 1.11 writes in mid-apply holds only the resource that it did last. */
  seedState(): Promise<Exit> {
    return this.run(["state", "push", SEED_FILE])
  }

  /** It exits with 2 if there is something to apply. A destroy leaves out what was adopted. */
  plan(): Promise<Exit> {
    const spared = Object.keys(adoptionsOf(this.briefing)).map((address) => `-exclude=${address}`)
    const mode = this.briefing.purpose === "destroy" ? ["-destroy", ...spared] : []
    return this.run(["plan", "-json", "-input=false", "-detailed-exitcode", `-out=${PLAN_FILE}`, ...mode])
  }

  showPlan(): Promise<Exit> {
    return this.run(["show", "-json", PLAN_FILE])
  }

  showState(): Promise<Exit> {
    return this.run(["state", "pull"])
  }

  /** It writes to a file with no name, so it outlives this process and what it prints leaves no trace. */
  async apply(onStart: (process: ProcessId) => void): Promise<Exit> {
    const path = this.workspace.pathOf(OUTPUT_FILE)
    const file = await open(path, "a+", 0o600)
    try {
      await rm(path)
      const exit = await this.run(["apply", "-json", "-input=false", PLAN_FILE], { output: file.fd, onStart })
      const start = Math.max(0, (await file.stat()).size - MAX_OUTPUT_BYTES / 64)
      return { ...exit, stdout: await text(file.createReadStream({ start, autoClose: false })) }
    } finally {
      await file.close()
    }
  }

  private run(args: readonly string[], call: Partial<Call> = {}, overrides: NodeJS.ProcessEnv = {}): Promise<Exit> {
    const { passphrase, variables, root } = this.briefing
    const env = {
      ...this.env,
      ...Record.mapEntries(variables, ({ value }, name) => [`TF_VAR_${name}`, value]),
      TF_CLI_CONFIG_FILE: this.workspace.pathOf(CONFIG_FILE),
      TF_ENCRYPTION: encryptionWith(passphrase),
      TF_IN_AUTOMATION: "1",
      ...overrides,
    }
    const { timeoutSeconds } = root
    return runProgram(this.path, args, {
      cwd: this.workspace.folder,
      env,
      timeoutSeconds,
      signal: this.signal,
      ...call,
    })
  }
}
