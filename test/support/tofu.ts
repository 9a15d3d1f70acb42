import { cpSync, existsSync, mkdirSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs"
import { delimiter, dirname, join } from "node:path"
import { locate } from "../../src/runners/process/tools.ts"

const ADDRESSES = { local: "hashicorp/local", random: "hashicorp/random", docker: "kreuzwerker/docker" }

const condaProviders = () =>
  join(dirname(realpathSync(locate("tofu", process.env.PATH))), "../plugins/registry.terraform.io/hashicorp")

/** The machine's PATH, less the folders that have `tofu`. */
export const pathWithoutTofu = () =>
  process.env.PATH.split(delimiter)
    .filter((folder) => !existsSync(join(folder, "tofu")))
    .join(delimiter)

/** Lays conda's providers out under their usual addresses, and gives each one's folder. Those `copied` may be altered. */
export function makeMirror(mirror, copied = []) {
  return Object.fromEntries(
    Object.entries(ADDRESSES).map(([name, address]) => {
      const [version] = readdirSync(join(condaProviders(), name))
      const [platform] = readdirSync(join(condaProviders(), name, version))
      const from = join(condaProviders(), name, version, platform)
      const to = join(mirror, "registry.opentofu.org", address, version, platform)
      mkdirSync(dirname(to), { recursive: true })
      if (copied.includes(name)) cpSync(from, to, { recursive: true })
      else symlinkSync(from, to)
      return [name, to]
    }),
  )
}

/** The environment in which a bare `tofu` takes providers from this mirror, and from nowhere else. */
export function offline(mirror) {
  writeFileSync(`${mirror}.tofurc`, `provider_installation {\n  filesystem_mirror {\n    path = "${mirror}"\n  }\n}\n`)
  return { PATH: process.env.PATH, HOME: dirname(mirror), TF_CLI_CONFIG_FILE: `${mirror}.tofurc` }
}
