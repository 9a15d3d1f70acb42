import type { Moment } from "../domain/core/envelope.ts"
import type { Table } from "../domain/core/table.ts"
import type { Change, RowOf, State, TableName } from "../domain/state.ts"

/** A state being edited. The state that it started from is never touched, so dropping a draft undoes it. */
export class Draft {
  readonly changes: Change[] = []
  private readonly current: { -readonly [Key in keyof State]: State[Key] }

  constructor(private readonly base: State) {
    this.current = { ...base }
  }

  get state(): State {
    return this.current
  }

  advanceTo({ index, time }: Moment): void {
    this.current.index = index
    this.current.time = time
  }

  put<Name extends TableName>(kind: Name, row: RowOf<Name>): void {
    const table = this.table(kind)
    const id = table.keyOf(row)
    this.write(kind, id, table.get(id), row)
  }

  /** Reducers are total: a row that is not there is left alone. */
  update<Name extends TableName>(kind: Name, id: string, change: (row: RowOf<Name>) => RowOf<Name>): void {
    const row = this.table(kind).get(id)
    if (row !== undefined) this.write(kind, id, row, change(row))
  }

  remove(kind: TableName, id: string): void {
    this.write(kind, id, this.table(kind).get(id), undefined)
  }

  private table<Name extends TableName>(kind: Name): Table<RowOf<Name>> {
    return this.current[kind] as unknown as Table<RowOf<Name>>
  }

  private write<Name extends TableName>(kind: Name, id: string, before?: RowOf<Name>, after?: RowOf<Name>): void {
    if (before === after) return
    if (this.current[kind] === this.base[kind]) this.current[kind] = this.base[kind].fork() as State[Name]
    this.table(kind).replace(id, before, after)
    this.changes.push({ kind, id, index: this.current.index, before, after } as Change)
  }
}

/** One function for each type of event. `draft.state` has the index and time of the event's entry. */
export type Reducers<Event extends { readonly type: string }> = {
  readonly [Type in Event["type"]]: (draft: Draft, event: Event & { readonly type: Type }) => void
}
