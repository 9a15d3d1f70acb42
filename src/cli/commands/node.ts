import type { Command } from "commander"

export function addNodeCommands(_program: Command, _cluster: Command, _admin: Command): void {}
