import { Plus, X } from "lucide"
import type { VNode } from "preact"
import { useId } from "preact/hooks"
import type { Question } from "../../../domain/app/form.ts"
import { valueAt, withValueAt } from "../../../domain/history/fields.ts"
import { Icon, IconButton } from "../parts/icon.tsx"

/** The answers to some questions, by name. Blanks are left out, so that they are kept, generated or defaulted. */
interface Answering {
  readonly value: unknown
  readonly onChange: (value: unknown) => void
  /** As the server names it in a refusal. */
  readonly field: string
  readonly faults: ReadonlyMap<string, string>
}

interface Props extends Answering {
  readonly of: Question
}

/** An app's rows are changed one by one and by key, since their values are not sent to the page. */
export function valuesOf(questions: readonly Question[], answers: unknown): object {
  const values = questions.map(({ name, keyItem = "", isAnswered }) => {
    const value = valueAt(answers, [name])
    if (!Array.isArray(value) || !isAnswered) return [name, value]
    // A name of digits alone would be taken for a position.
    return [name, Object.fromEntries(value.map((row) => [`${row[keyItem] ?? ""}`.replace(/^\d+$/, "#$&"), row]))]
  })
  return Object.fromEntries(values)
}

function Field({ of, value = "", onChange, field, faults }: Props): VNode {
  const { name, title, prompt, description, type, isAnswered, isGenerated } = of
  const [id, fault] = [useId(), faults.get(field)]
  const blank = isAnswered ? "As it is" : isGenerated ? "Generated" : (of.default ?? "Required")
  const control = {
    id,
    value: `${value}`,
    "aria-invalid": fault !== undefined,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onChange(currentTarget.value || undefined),
  }
  return (
    <label for={id}>
      {title ?? name}
      {type === "bool" ? (
        <select {...control}>
          <option value="">{blank === of.default ? `Default (${blank})` : blank}</option>
          <option>true</option>
          <option>false</option>
        </select>
      ) : of.isMultiline ? (
        <textarea {...control} class="mono" rows={3} placeholder={blank} spellcheck={false} />
      ) : of.isSensitive ? (
        <input {...control} type="password" placeholder={blank} autocomplete="new-password" />
      ) : (
        <input {...control} placeholder={blank} autocomplete="off" />
      )}
      {fault ? <small class="fault">{fault}</small> : (prompt ?? description) && <small>{prompt ?? description}</small>}
    </label>
  )
}

function Rows({ of, value, onChange, field, faults }: Props): VNode {
  const rows: readonly object[] = Array.isArray(value) ? value : of.isAnswered ? [] : [{}]
  return (
    <>
      {of.isAnswered && <small>Its rows stay. One with the {of.keyItem} of an existing row changes that row.</small>}
      {rows.map((row, at) => (
        <div key={at} class="answer-row">
          <Questions
            of={of.items ?? []}
            value={row}
            onChange={(changed) => onChange(rows.with(at, changed ?? {}))}
            field={of.isAnswered ? "" : `${field}[${at}]`}
            faults={faults}
          />
          <IconButton of={X} label="Remove this row" onClick={() => onChange(rows.toSpliced(at, 1))} />
        </div>
      ))}
      <button type="button" class="button" onClick={() => onChange([...rows, {}])}>
        <Icon of={Plus} /> Add a row
      </button>
    </>
  )
}

export function Questions({
  of,
  value,
  onChange,
  field,
  faults,
}: Answering & { readonly of: readonly Question[] }): VNode {
  return (
    <>
      {of.map((question) => {
        const { name, title, items, type } = question
        const own = {
          value: valueAt(value, [name]),
          onChange: (changed: unknown) => onChange(withValueAt(value, [name], changed)),
          field: `${field}.${name}`,
          faults,
        }
        if (!items?.length) return <Field key={name} of={question} {...own} />
        return (
          <fieldset key={name} class="stack">
            <legend>{title ?? name}</legend>
            {type === "array_group" ? <Rows of={question} {...own} /> : <Questions of={items} {...own} />}
          </fieldset>
        )
      })}
    </>
  )
}
