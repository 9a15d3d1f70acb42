import { type Command, Option } from "commander"
import type { Plural } from "../client/index.ts"
import { duration, lazily, namespaceFlag, namespaceName, outputFlag, remote, withExamples } from "./flags.ts"

const loadAdmin = (): Promise<typeof import("./commands/admin.ts")> => import("./commands/admin.ts")
const loadAuth = (): Promise<typeof import("./commands/auth.ts")> => import("./commands/auth.ts")
const loadContext = (): Promise<typeof import("./commands/context.ts")> => import("./commands/context.ts")

const group = (parent: Command, name: string, description: string, example: string): Command =>
  withExamples(parent.command(name).description(description), example)

/** A command that works on the client config. */
const local = (parent: Command, usage: string, description: string, example: string): Command =>
  group(parent, usage, description, example).option(
    "--config <file>",
    "the client config (default: $RUNE_CLI_CONFIG, then ~/.rune/config.yaml)",
  )

const policyFlag = (description: string): Option =>
  new Option("--policy <name>", `${description}; repeat it, or use commas`).argParser(
    (text, earlier: string[] = []) => [...earlier, ...text.split(",")],
  )

const withTokenFlags = (command: Command): Command =>
  command
    .option("--ttl <duration>", "how long the token is valid (default: for ever)", duration)
    .option("--out-file <file>", "write the credential there, with mode 0600, in place of printing it")
    .option("--description <text>", "what it is for")

const withContextFlags = (command: Command): Command =>
  command
    .option("--server <url>", "the server, unless the credential names it")
    .addOption(
      new Option("--token <token>", "the credential; other users can see it").conflicts(["tokenFile", "tokenStdin"]),
    )
    .addOption(new Option("--token-file <file>", "read the credential from a file").conflicts("tokenStdin"))
    .option("--token-stdin", "read the credential from standard input")
    .option("--ca-file <file>", "the cluster's CA certificate, unless the credential names it")
    .option("--default-namespace <name>", "for commands that name none", namespaceName)

/** `list`, `get` and a way to remove, which are `rune get` and `rune delete` under other names. */
function addKind(admin: Command, name: string, plural: Plural, removal = "delete"): Command {
  const kind = group(admin, name, `Manage ${plural}`, `admin ${name} list`)
  const show = async (which: string | undefined, command: Command): Promise<void> =>
    (await import("./commands/get.ts")).get(plural, which, command.optsWithGlobals())
  remote(kind, "list", `List ${plural}`, `admin ${name} list`)
    .addOption(outputFlag())
    .option("--no-headers", "leave out the table's first line")
    .action((_, command) => show(undefined, command))
  remote(kind, "get <name>", `Show one of the ${plural}`, `admin ${name} get ci -o yaml`)
    .addOption(outputFlag())
    .action((which, _, command) => show(which, command))
  remote(kind, `${removal} <name>`, `Remove one of the ${plural}, at once`, `admin ${name} ${removal} ci`).action(
    async (which, _, command) => (await loadAdmin()).remove(plural, which, command.optsWithGlobals()),
  )
  return kind
}

function addAdminCommands(admin: Command): void {
  remote(addKind(admin, "user", "users"), "create <name>", "Create a user", "admin user create ada --policy readwrite")
    .option("--email <address>", "how to reach them")
    .addOption(policyFlag("a policy to attach"))
    .action(lazily(loadAdmin, "createUser"))

  const policy = addKind(admin, "policy", "policies")
  for (const verb of ["attach", "detach"] as const)
    remote(
      policy,
      `${verb} <policy> <subject>`,
      `${verb === "attach" ? "Give a policy to" : "Take a policy from"} a user, or service:NAME; \`rune cast\` defines policies`,
      `admin policy ${verb} readonly ada`,
    ).action(lazily(loadAdmin, verb))

  withTokenFlags(
    remote(
      addKind(admin, "service", "serviceaccounts"),
      "create <name>",
      "Create a service account, and print its credential",
      "admin service create ci --namespace shop --permissions cast",
    ),
  )
    .addOption(namespaceFlag("the only namespace that it may work in (default: all)"))
    .addOption(
      new Option("--permissions <set>", "what it may do").choices(["cast", "read", "admin"]).makeOptionMandatory(),
    )
    .action(lazily(loadAdmin, "createService"))

  withTokenFlags(
    remote(
      addKind(admin, "token", "tokens", "revoke"),
      "create",
      "Print a credential, which is all that `rune login` or RUNE_TOKEN needs",
      "admin token create --name ada --policy readwrite --refresh",
      "admin token create --subject-id service:ci --ttl 90d",
    ),
  )
    .option("--name <name>", "the token's name (default: made from the subject's)")
    .option(
      "--subject-id <subject>",
      "a user, or service:NAME (default: the user called --name, a new one with --policy, or you)",
    )
    .addOption(policyFlag("create the subject with this policy, if it does not exist"))
    .option("--refresh", "make a refresh token, for `rune login`; --ttl (30d) then counts from its last use")
    .action(lazily(loadAdmin, "createToken"))
}

function addContextCommands(program: Command): void {
  const context = group(program, "context", "Manage the clusters in the client config", "context list")
  local(context, "list", "List the contexts", "context list")
    .addOption(outputFlag())
    .action(lazily(loadContext, "list"))
  local(context, "view [name]", "Show a context, without its secrets", "context view prod")
    .addOption(outputFlag())
    .action(lazily(loadContext, "view"))
  local(context, "use <name>", "Make a context the current one", "context use prod").action(lazily(loadContext, "use"))
  local(program, "use-context <name>", "Make a context the current one", "use-context prod").action(
    lazily(loadContext, "use"),
  )
  withContextFlags(
    local(
      context,
      "set <name>",
      "Create or change a context, with no server",
      "context set prod --default-namespace shop",
    ),
  ).action(lazily(loadContext, "set"))
  local(context, "delete <name>", "Forget a context", "context delete prod").action(lazily(loadContext, "remove"))
}

export function addAccessCommands(program: Command, admin: Command): void {
  withContextFlags(
    local(
      program,
      "login [context]",
      "Check a credential, and save it as the current context",
      "login prod --token-stdin",
    ),
  )
    .option("--no-verify", "save it without calling the server")
    .action(lazily(loadAuth, "login"))
  local(program, "logout [context]", "Forget a context's token, and revoke it if it is a refresh token", "logout")
    .option("--revoke", "revoke a static token too")
    .action(lazily(loadAuth, "logout"))
  remote(program, "whoami", "Show who the token belongs to, and its rights", "whoami")
    .addOption(outputFlag())
    .action(lazily(loadAuth, "whoami"))
  remote(
    group(program, "auth", "Ask about your rights", "auth can-i create services"),
    "can-i <verb> <resource>",
    "Print yes, or print no and exit 3",
    "auth can-i delete services -n shop",
  )
    .addOption(namespaceFlag())
    .addOption(new Option("-A, --all-namespaces", "in the whole cluster").conflicts("namespace"))
    .action(lazily(loadAuth, "canI"))
  addContextCommands(program)
  addAdminCommands(admin)
}
