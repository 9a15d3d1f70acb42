import { type Command, Option } from "commander"
import type { ConfigKind } from "../../domain/config/reference-spec.ts"
import {
  detachFlag,
  dryRunFlag,
  lazily,
  namespaceFlag,
  outputFlag,
  remote,
  timeoutFlag,
  wholeNumber,
  withExamples,
} from "./flags.ts"

const loadConfigs = (): Promise<typeof import("./commands/configs.ts")> => import("./commands/configs.ts")
const loadRegistries = (): Promise<typeof import("./commands/registries.ts")> => import("./commands/registries.ts")

/** It checks nothing, since a complaint from here would quote the value. */
const repeatable = (flag: string, description: string): Option =>
  new Option(flag, `${description}; repeatable`).argParser((text, earlier: string[] = []) => [...earlier, text])

const withValueFlags = (command: Command): Command =>
  command
    .addOption(repeatable("--data <key=value>", "a value, which other users of this host can see"))
    .addOption(repeatable("--from-literal <key=value>", "the same as --data"))
    .addOption(repeatable("--from-file <[key=]path>", "a value from a file, or with KEY=- from standard input"))
    .addOption(repeatable("--from-env <[key=]variable>", "a value from the environment"))
    .addOption(dryRunFlag())

/** `rune get` under another name. */
export const showing =
  (plural: string) =>
  async (...values: unknown[]): Promise<void> => {
    const command = values.at(-1) as Command
    await (await import("./commands/get.ts")).get(plural, command.args[0], command.optsWithGlobals())
  }

export const withListFlags = (command: Command): Command =>
  command.addOption(outputFlag()).option("--no-headers", "leave out the table's first line")

function addKind(program: Command, create: Command, kind: ConfigKind, aliases: readonly string[]): void {
  const group = withExamples(program.command(kind).aliases(aliases).description(`Manage ${kind}s`), `${kind} list`)
  const add = (usage: string, description: string, example: string, parent = group): Command =>
    remote(parent, usage, description, example).addOption(namespaceFlag())
  const doing =
    (name: keyof Awaited<ReturnType<typeof loadConfigs>>): ((...values: unknown[]) => Promise<void>) =>
    (...values) =>
      lazily(loadConfigs, name)((values.at(-1) as Command).setOptionValue("kind", kind))

  withValueFlags(add(`${kind} <name>`, `Create a ${kind}`, `create ${kind} db --from-file ca.pem`, create))
    .aliases(aliases)
    .option("--replace", "replace it if it exists")
    .action(doing("create"))
  withListFlags(add("list", `List ${kind}s`, `${kind} list -A`))
    .option("-A, --all-namespaces", "in every namespace")
    .action(showing(kind))
  withListFlags(add("get <name>", `Show a ${kind}`, `${kind} get db -o json`)).action(showing(kind))
  add("reveal <name> [key]", `Print its values${kind === "secret" ? "; this is logged" : ""}`, `${kind} reveal db url`)
    .option("--version <number>", "an earlier version", wholeNumber)
    .addOption(outputFlag())
    .action(doing("reveal"))
  withValueFlags(add("update <name>", "Replace all of its values", `${kind} update db --from-file url=-`)).action(
    doing("update"),
  )
  withValueFlags(
    add("set <name> [key=value...]", "Set some keys, and keep the others", `${kind} set db --from-env url=DB_URL`),
  ).action(doing("set"))
  add("unset <name> <key...>", "Remove some keys", `${kind} unset db url`)
    .addOption(dryRunFlag())
    .action(doing("unset"))
  if (kind === "secret")
    add("rotate <name>", "Have its engine make a new version now", "secret rotate db")
      .addOption(detachFlag())
      .addOption(timeoutFlag())
      .action(lazily(() => import("./commands/rotate.ts"), "rotate"))
  add("versions <name>", "List the versions that are kept", `${kind} versions db`)
    .addOption(outputFlag())
    .action(doing("versions"))
  add("rollback <name>", "Make a new version with an earlier one's values", `${kind} rollback db --to 3`)
    .option("--to <version>", "the version (default: the one before)", wholeNumber)
    .option("-y, --yes", "ask nothing; a rollback can be rolled back, so it never does")
    .addOption(dryRunFlag())
    .action(doing("rollback"))
  add("delete <name>", `Delete a ${kind} and its versions`, `${kind} delete db --yes`)
    .option("--force", "ask nothing")
    .option("-y, --yes", "the same as --force")
    .action(async (name, _, command) =>
      (await import("./commands/delete.ts")).remove(kind, name, command.optsWithGlobals()),
    )
}

const withRegistryFlags = (command: Command): Command =>
  command
    .option("--name <name>", "its name, in place of the argument")
    .option("--registry <host>", "the host, in which * stands for one label")
    .option("--type <type>", "basic, token, helper, ecr or anonymous (default: what the other flags imply)")
    .option("--username <name>", "for basic")
    .addOption(new Option("--password <password>", "for basic; other users can see it").conflicts("passwordFile"))
    .option("--password-file <file>", "read the password from a file, or with - from standard input")
    .addOption(new Option("--token <token>", "a bearer token; other users can see it").conflicts("tokenFile"))
    .option("--token-file <file>", "read the token from a file, or with - from standard input")
    .option("--from-secret <[namespace/]name>", "a secret with username and password, token or .dockerconfigjson")
    .option("--helper <name>", "each node runs docker-credential-NAME")
    .option("--region <region>", "for ecr")

function addRegistries(admin: Command): void {
  const registries = admin.command("registries").alias("registry").description("Manage credentials for pulling images")
  withExamples(registries, "admin registries list")
  const add = (usage: string, description: string, example: string): Command =>
    remote(registries, usage, description, `admin registries ${example}`)
  withRegistryFlags(
    add("add [name]", "Add a registry", "add ghcr --registry ghcr.io --username ada --password-file -"),
  ).action(lazily(loadRegistries, "add"))
  withListFlags(add("list", "List registries, without their credentials", "list")).action(showing("registries"))
  withRegistryFlags(add("update [name]", "Change a registry", "update ghcr --password-file -")).action(
    lazily(loadRegistries, "update"),
  )
  add("remove <name>", "Remove a registry", "remove ghcr").action(async (name, _, command) =>
    (await import("./commands/admin.ts")).remove("registries", name, command.optsWithGlobals()),
  )
  add("test <name>", "Log in to a registry from a server", "test ghcr")
    .option("--host <host>", "one of the hosts that its wildcard covers")
    .action(lazily(loadRegistries, "test"))
}

export function addSecretCommands(program: Command, admin: Command): void {
  const create = program.command("create").description("Create a secret, a configmap or a namespace")
  withExamples(create, "create secret db --from-file password=-")
  addKind(program, create, "secret", [])
  addKind(program, create, "configmap", ["config"])
  remote(create, "namespace <name>", "Create a namespace", "create namespace shop")
    .option("--description <text>", "what it is for")
    .addOption(dryRunFlag())
    .action(lazily(loadConfigs, "createNamespace"))
  addRegistries(admin)
}
