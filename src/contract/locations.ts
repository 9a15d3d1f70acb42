import { homedir } from "node:os"
import { join } from "node:path"

/** The client config that a founding node writes into its data directory. */
export const ADMIN_CONFIG_FILE = "admin.yaml"

const stateDir = (): string => join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "runelog")

/** Where `rune dev` keeps its data unless told otherwise, so that the CLI finds it with no set-up. */
export const devDataDir = (): string => join(stateDir(), "dev")

export const forwardsDir = (): string => join(stateDir(), "forwards")

export const userConfigPath = (): string => join(homedir(), ".rune", "config.yaml")

export const cacheDir = (): string => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "runelog")
