import type { Platform } from "../../domain/package/mount-spec.ts"

/** Where Node's word is not Go's, which packages use. */
const GO_WORDS: Readonly<Record<string, string>> = { x64: "amd64", ia32: "386", win32: "windows" }

export const HOST_PLATFORM: Platform = {
  os: GO_WORDS[process.platform] ?? process.platform,
  arch: GO_WORDS[process.arch] ?? process.arch,
}
