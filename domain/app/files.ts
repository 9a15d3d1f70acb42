import type { Ref } from "../core/envelope.ts"
import { mountPathOf } from "../package/mount-spec.ts"
import { type Answers, leavesOf, under } from "./answers.ts"
import type { AppSpec } from "./app-spec.ts"
import { type Field, formatOf, type TextFormat, underscored } from "./field-spec.ts"
import { ANSWERS_KEY, type Edition, versionOf } from "./model.ts"
import type { Binding } from "./order-spec.ts"
import { callsFor, readOverlay, TEXT_FORMATS } from "./overlay.ts"
import { quoted } from "./shell.ts"

/** All that is decided about one revision of an app. */
export interface Installation extends Ref {
  readonly edition: Edition
  readonly answers: Answers
  readonly bindings: readonly Binding[]
  readonly replicas: number
}

/** What the apps that depend on it are given. They mount these keys, and so follow a change of them. */
export const SHARED_KEYS = ["variables.sh", "configs.json"]

const defining = (name: string, word: string): string => `app_define ${name} ${word}`

/** `app_address` is set only where an app reads its own. */
function sharedVariables({ namespace, name, edition: { spec }, answers }: Installation): string[] {
  const domain = `${name}.${namespace}.rune`
  const hosts = Object.entries({ internal: `\${app_address:-${domain}}`, service: domain })
  return [
    ...leavesOf(spec.configs, answers).map(([path, , text]) => defining(`cfg.${underscored(path)}`, quoted(text))),
    ...(spec.service_ports ?? []).flatMap(({ name: label, port }) =>
      [...new Set([label, underscored(label)])].flatMap((spelling) =>
        hosts.flatMap(([reach, host]) =>
          Object.entries({ host, port, addr: `${host}:${port}` }).map(([part, text]) =>
            defining(`net.${spelling}.${reach}_${part}`, `"${text}"`),
          ),
        ),
      ),
    ),
  ]
}

const ownVariables = ({ name, replicas, edition }: Installation): string[] => [
  defining("app.name", name),
  defining("app.replica.rep_id", '"$APP_REP_ID"'),
  defining("app.deploy.replica_cap", String(replicas)),
  ...(edition.spec.packages ?? []).map((one) => defining(`ipk.${underscored(one.name)}.path`, mountPathOf(one))),
]

/** As InnerStack lists an instance's values. A row is a group that is named by its key. */
const itemsOf = (fields: readonly Field[] = [], answers: unknown): object[] =>
  fields.map(({ name, type, items, key_item: key }) => {
    const value = under(answers, name)
    if (!Array.isArray(value)) return { name, type, ...(items ? { items: itemsOf(items, value) } : { value }) }
    const rows = value.map((row) => ({ name: under(row, key), type: "group", items: itemsOf(items, row) }))
    return { name, type, items: rows }
  })

/** A command that prints app_replica.json, of which some parts are known only in the container. */
function replicaPrinter({ namespace, name, edition, bindings, replicas }: Installation): string {
  const { configs: _, tasks: __, ...spec }: AppSpec = { ...edition.spec, version: versionOf(edition) }
  const members = (object: object): string => JSON.stringify(object).slice(1, -1)
  const configsIn = (folder: string): string => `'"configs":'"$(app_file ${folder}/configs.json)"`
  const depends = bindings.map(
    (one) =>
      `${quoted(`{${members({ spec_name: one.spec, instance_name: one.app })},`)}${configsIn(`deps/${one.spec}`)}'}'`,
  )
  const words = [
    quoted(`{"app":{${members({ meta: { name }, spec })},"deploy":{"replica_cap":${replicas},`),
    `${configsIn("self")}',"depends":['${depends.join(",")}']}},'`,
    `'"replica":{"id":'"$APP_REP_ID"',"host_id":"'"$APP_HOST_ID"'","vpc_ipv4":"'"$app_own_address"'",'`,
    quoted(`${members({ service_ports: spec.service_ports ?? [] })}},"zone_base_domain":"${namespace}.rune"}`),
  ]
  return `printf '%s\\n' ${words.join("")}`
}

/** The arms of a `case` on FIELD:FORMAT. A field that has no format takes that of the file, if it reads as one. */
function overlayArms(path: string, field: Field, text: string): string[] {
  const arm = (format: string, ...commands: string[]): string =>
    `${[...new Set([path, underscored(path)])].map((name) => `${name}:${format}`).join("|")})\n${commands.join("\n")} ;;`
  const merging = (format: TextFormat, pattern: string): string[] => {
    const { branches } = readOverlay(text, format)
    return branches ? [arm(pattern, `format=${format}`, ...callsFor(branches))] : []
  }
  if (text.trim() === "") return [arm("*", "exit 0")]
  const format = formatOf(field)
  const mayBeAny = (!field.type || field.type === "text") && /[=:]/.test(text)
  return [
    ...(format ? merging(format, "*") : mayBeAny ? TEXT_FORMATS.flatMap((one) => merging(one, one)) : []),
    arm("*", "unfit"),
  ]
}

/** The keys of an app's secret. The scripts in src/contract/agent read them. */
export function filesOf(installation: Installation): Record<string, string> {
  const { answers, edition } = installation
  const arms = leavesOf(edition.spec.configs, answers).flatMap((leaf) => overlayArms(...leaf))
  const lines = {
    [ANSWERS_KEY]: [JSON.stringify(answers)],
    "configs.json": [JSON.stringify(itemsOf(edition.spec.configs, answers))],
    "variables.sh": sharedVariables(installation),
    "own.sh": ownVariables(installation),
    "replica.sh": [replicaPrinter(installation)],
    "overlays.sh": ["case $field:$format in", ...arms, "*) unknown ;;", "esac"],
  }
  return Object.fromEntries(Object.entries(lines).map(([key, texts]) => [key, `${texts.join("\n")}\n`]))
}
