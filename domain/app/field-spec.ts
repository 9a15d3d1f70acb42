import * as Schema from "effect/Schema"
import { between, Choice, type Fault, repeatFinder, Text } from "../core/fields.ts"

const optional = Schema.optionalKey

export const MAX_VALUE_CHARS = 64 * 1024
const MAX_FIELDS = 128

export const FORMAT_OF = {
  text_json: "json",
  text_toml: "toml",
  text_yaml: "yaml",
  text_ini: "ini",
  text_javaprop: "properties",
} as const
export type TextFormat = (typeof FORMAT_OF)[keyof typeof FORMAT_OF]

const LINE_TYPES = ["", "string", "select", "number", "bool"] as const
const TEXT_TYPES = ["text", "text_markdown", "auth_cert", ...(Object.keys(FORMAT_OF) as (keyof typeof FORMAT_OF)[])]

export const GENERATORS = ["hexstr_16", "hexstr_32", "uuid"] as const
export type Generator = (typeof GENERATORS)[number]

export const Prose = Text.check(Schema.isMaxLength(4096, { message: "must have at most 4,096 characters" }))
export const LongText = Text.check(Schema.isMaxLength(MAX_VALUE_CHARS, { message: "is over the limit of 64 KiB" }))

export const Word = Schema.String.check(
  Schema.isPattern(/^[A-Za-z0-9][\w-]{0,62}$/, { message: "must be 1 to 63 letters, digits, '_' and '-'" }),
)

export const listOf = <Item extends Schema.Constraint>(item: Item, limit: number): Schema.$Array<Item> =>
  Schema.Array(item).check(Schema.isMaxLength(limit, { message: `must have at most ${limit} items` }))

/** A name as variables spell it. */
export const underscored = (name: string): string => name.replaceAll("-", "_")

/** Names that come to the same once they are spelled so are repeats too. */
export function checkNames(
  items: readonly { readonly name: string }[],
  fault: Fault,
  spelled: (name: string) => string = underscored,
): void {
  const repeats = repeatFinder()
  for (const [at, { name }] of items.entries())
    if (repeats(spelled(name))) fault("is used by an earlier item", at, "name")
}

const Item = Schema.Struct({
  name: Word,
  title: optional(Prose),
  prompt: optional(Prose),
  description: optional(Prose),
  type: optional(Choice(...LINE_TYPES, ...TEXT_TYPES)),
  default: optional(LongText),
  auto_fill: optional(Choice("", "defval", ...GENERATORS)),
  unique: optional(Choice("", "array_group", "app")),
})

const Items = listOf(Item, MAX_FIELDS).check(between(checkNames))

export const Field = Schema.Struct({
  ...Item.fields,
  type: optional(Choice(...LINE_TYPES, ...TEXT_TYPES, "group", "array_group")),
  items: optional(Items),
  key_item: optional(Text),
}).check(
  between((field, fault) => {
    const { type, items = [], key_item: key } = field
    const isGroup = type === "group" || type === "array_group"
    if (isGroup ? items.length === 0 : field.items)
      fault(isGroup ? "is required for a group" : "is only for a group", "items")
    for (const name of ["default", "auto_fill", "unique"] as const)
      if (isGroup && field[name]) fault("is for a group's items, not for the group", name)
    if (type !== "array_group" && key) fault("is only for an array_group", "key_item")
    if (type === "array_group" && !items.some(({ name }) => name === key))
      fault("must be the name of one of the items", "key_item")
  }),
)
export type Field = typeof Field.Type

export const Fields = listOf(Field, MAX_FIELDS).check(between(checkNames))

export const generatorOf = ({ auto_fill }: Field): Generator | undefined => GENERATORS.find((one) => one === auto_fill)

export const formatOf = ({ type }: Field): TextFormat | undefined => FORMAT_OF[type as keyof typeof FORMAT_OF]

export const isMultiline = ({ type = "" }: Field): boolean => TEXT_TYPES.includes(type)

/** What a field that is neither given nor generated comes to. */
export const defaultOf = (field: Field): string | undefined =>
  field.default ?? (field.auto_fill === "defval" ? "" : undefined)
