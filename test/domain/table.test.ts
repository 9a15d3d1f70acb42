import fc from "fast-check"
import { expect, it } from "vitest"
import { sortable, Table } from "../../domain/core/table.ts"

const empty = Table.empty({
  key: (row) => row.key,
  indexes: { colour: (row) => row.colour },
  tallies: { colour: (row) => row.colour },
})

const COLOURS = ["re", "red", "red-ish"]
const writes = fc.array(
  fc.record({ key: fc.nat(200).map(String), colour: fc.constantFrom(undefined, ...COLOURS), removes: fc.boolean() }),
  { maxLength: 600, size: "max" },
)

it("every edition keeps its own rows, indexes and tallies, whatever is written to later ones", () => {
  fc.assert(
    fc.property(writes, fc.nat(600), (steps, deferredAt) => {
      const editions = [{ table: empty, model: new Map() }]
      for (const { removes, ...row } of steps) {
        const [table, model] = [editions.at(-1).table.fork(), new Map(editions.at(-1).model)]
        expect(table.get(row.key)).toBe(model.get(row.key))
        table.replace(row.key, table.get(row.key), removes ? undefined : row)
        if (removes) model.delete(row.key)
        else model.set(row.key, row)
        editions.push({ table: editions.length === deferredAt ? table.deferred() : table, model })
        if (editions.length === 2 * deferredAt) editions.at(-1).table.first("colour")
      }
      for (const { table, model } of editions.filter((_, at) => at % 25 === 0)) {
        const rows = [...model.keys()].sort().map((key) => model.get(key))
        expect([...table.values()]).toEqual(rows)
        expect([...table.values("1", "15")]).toEqual(rows.filter(({ key }) => key.startsWith("1") && key >= "15"))
        for (const colour of COLOURS) {
          const group = rows.filter((row) => row.colour === colour)
          expect([table.within("colour", colour), table.count("colour", colour)]).toEqual([group, group.length])
        }
      }
    }),
    { numRuns: 20 },
  )
})

it("sortable numbers sort as numbers", () => {
  expect([10, 9, Date.UTC(2100, 0), 0].map(sortable).sort().map(Number)).toEqual([0, 9, 10, Date.UTC(2100, 0)])
})
