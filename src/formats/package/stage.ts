import { spawn } from "node:child_process"
import { once } from "node:events"
import { constants, copyFile, mkdir } from "node:fs/promises"
import { dirname, join, resolve } from "node:path"
import { glob } from "tinyglobby"
import type { Variant } from "../../../domain/package/header-spec.ts"
import type { PackageSpec } from "./spec.ts"

const NEVER_INCLUDED = [".git", ".gitignore", ".gitmodules", ".DS_Store", "ipk.toml", "*.ipk"]

const VARIABLE = /\{\{ *\.(ipk_\w+) *\}\}|\$\{(ipk_\w+)\}/g

export interface Staging {
  readonly spec: PackageSpec
  readonly variant: Variant
  /** Absolute, like `stage`. */
  readonly directory: string
  /** What is in it at the end is the package. */
  readonly stage: string
  readonly warn: (message: string) => void
}

/** A pattern with no slash in it holds at every depth. */
const everywhere = (pattern: string): string => (pattern.includes("/") ? pattern : `**/${pattern}`)

export async function copyIncluded({ spec: { build = {} }, directory, stage, warn }: Staging): Promise<void> {
  const { include = [], exclude = [], script, file } = build
  // Hidden files at the top, such as `.env`, go in only when they are asked for.
  const takesAll = include.length === 0 && !script && !file
  const ignore = [...[...NEVER_INCLUDED, ...exclude].map(everywhere), ...(takesAll ? [".*"] : [])]
  for (const pattern of takesAll ? ["**"] : include) {
    const paths = await glob(pattern, { cwd: directory, dot: true, ignore })
    if (paths.length === 0) warn(`No file matches "${pattern}".`)
    for (const path of paths) {
      await mkdir(dirname(join(stage, path)), { recursive: true })
      await copyFile(join(directory, path), join(stage, path), constants.COPYFILE_FICLONE)
    }
  }
}

/** Its output goes to stderr. */
export async function runScript({ spec, variant, directory, stage }: Staging): Promise<void> {
  const { script = "", file, env } = spec.build ?? {}
  if (!script && !file) return
  const { name } = spec.metadata
  const { version, os, arch } = variant
  const words = new Map(
    Object.entries({
      ipk_name: name,
      ipk_prefix: `/opt/${name}`,
      ipk_version: version,
      ipk_release: version,
      ipk_release_version: version,
      ipk_os: os,
      ipk_release_os: os,
      ipk_arch: arch,
      ipk_release_arch: arch,
    }),
  )
  // A path may hold anything, so it reaches the script as a variable, and never as text.
  const fill = (_: string, inBraces?: string, inShell?: string): string => {
    const key = inBraces ?? inShell ?? ""
    return words.get(key) ?? `\${${key}}`
  }
  const variables = [...words, ["ipk_dir", directory], ["ipk_build_dir", stage]] as const
  const isMakefile = /(makefile|\.mk)$/i.test(file ?? "")
  const args = file
    ? [isMakefile ? "-f" : "-e", resolve(directory, file)]
    : ["-ec", script.replaceAll("\r\n", "\n").replace(VARIABLE, fill)]
  const child = spawn(isMakefile ? "make" : "sh", args, {
    cwd: directory,
    stdio: ["ignore", 2, 2],
    env: {
      ...process.env,
      ...Object.fromEntries(
        variables.flatMap(([key, value]) => [key, key.toUpperCase()].map((either) => [either, value])),
      ),
      ...env,
    },
  })
  const [code, signal] = await once(child, "exit")
  if (code !== 0)
    throw new Error(`The build script ${signal ? `was ended by ${signal}` : `failed with exit code ${code}`}.`)
}
