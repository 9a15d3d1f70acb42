import type { Template } from "./template.ts"

/** A row whose template, if an earlier row had the same one, is replaced by that template's number. */
export type Pooled<Row> = Omit<Row, "template"> & { readonly template: Template | number }

/** Thousands of instances share one template in memory. These keep it shared through an encoding. */
export function templatePacker(): <Row extends { readonly template: Template }>(row: Row) => Pooled<Row> {
  const numbers = new Map<Template, number>()
  return (row) => {
    const template = numbers.get(row.template)
    if (template !== undefined) return { ...row, template }
    numbers.set(row.template, numbers.size)
    return row
  }
}

export function templateUnpacker(): <Row extends { readonly template: Template }>(row: Pooled<Row>) => Row {
  const templates: Template[] = []
  return <Row>(row: Pooled<Row>) => {
    if (typeof row.template === "number") return { ...row, template: templates[row.template] } as Row
    templates.push(row.template)
    return row as Row
  }
}
