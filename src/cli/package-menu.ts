import { type Command, Option } from "commander"
import { lazily, outputFlag, remote, withExamples } from "./flags.ts"
import { withListFlags } from "./secret-menu.ts"

const load = (): Promise<typeof import("./commands/packages.ts")> => import("./commands/packages.ts")
const loadBuild = (): Promise<typeof import("./commands/package-build.ts")> => import("./commands/package-build.ts")

export function addPackageCommands(program: Command): void {
  const group = program.command("pkg").alias("package").description("Build and keep packages, which workloads mount")
  withExamples(group, "pkg build", "pkg push site_1.0.0_linux_amd64.ipk")

  withExamples(
    group.command("build [dir]").description("Make a package from a directory with an ipk.toml, and print its path"),
    "pkg build",
    "pkg build site --version 1.4.0-rc1 --os all --arch src --output dist",
  )
    .option("--spec <file>", "the ipk.toml, if it is elsewhere")
    .option("--version <version>", "the version, in place of the file's")
    .option("--os <os>", "the system that it is for, or all (default: linux)")
    .option("--arch <arch>", "the architecture that it is for, or src for any (default: this host's)")
    .addOption(new Option("--compress <format>", "how to compress it").choices(["gzip", "xz", "none"]).default("gzip"))
    .option("-o, --output <dir>", "where to write it (default: here)")
    .action(lazily(loadBuild, "build"))
  remote(group, "push <files...>", "Upload packages, or resume their upload", "pkg push dist/*.ipk")
    .option("--overwrite", "replace a package of the same version and platform, unless it is in use")
    .addOption(outputFlag())
    .action(lazily(load, "push"))
  withListFlags(
    remote(group, "list [name]", "List packages, oldest version first", "pkg list", "pkg list site --version 1.4"),
  )
    .option("--version <version>", "only this version, or this line of them")
    .option("--all", "unfinished uploads too")
    .action(lazily(load, "list"))
  remote(group, "delete <packages...>", "Delete packages that are not in use", "pkg delete site_1.0.0_linux_amd64")
    .option("-f, --force", "do not ask")
    .option("-y, --yes", "the same as --force")
    .action(lazily(load, "remove"))
}
