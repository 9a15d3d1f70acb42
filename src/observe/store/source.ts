import { isoTime } from "../../../domain/core/envelope.ts"
import { Page } from "../page.ts"
import { idOfLine, type LogSource, spanLeftOf } from "../plan.ts"
import { type Sum, Totals } from "../totals.ts"
import { Scan } from "./scan.ts"
import { type Labels, lookUp } from "./sieve.ts"
import type { LogStore } from "./store.ts"

/** Answers from one node's store. */
export const embeddedSource = (store: LogStore, node: string): LogSource => ({
  async lines(plan, signal) {
    const page = new Page(plan)
    const scan = new Scan(store, node, { ...plan, ...spanLeftOf(plan) }, signal, plan.isBackward)
    await scan.run(
      (frame, line, labels, fields, journal) => {
        const time = frame.timeOf(line)
        const id = idOfLine(time, journal.id, frame.firstSequence + line)
        if (page.isPastEnd(id)) return false
        if (page.isBeforeStart(id)) return true
        const parsed = fields?.size ? { fields: Object.fromEntries(fields) } : {}
        page.add({ id, time: isoTime(time), labels, text: frame.textOf(line), ...parsed })
        return true
      },
      () => {
        if (!page.trim().hasMore) return
        const time = Date.parse(page.last?.time ?? "")
        scan.span = plan.isBackward ? { ...scan.span, from: time } : { ...scan.span, to: time + 1 }
      },
    )
    return page.trim()
  },

  async series(plan, signal) {
    const totals = new Totals(plan)
    const known = new Map<Labels, Sum | undefined>()
    await new Scan(store, node, plan, signal).run((frame, line, labels, fields) => {
      const isPlain = !fields?.size
      let sum = isPlain ? known.get(labels) : undefined
      if (!sum) {
        sum = totals.of(plan.by.map((name) => lookUp(name, labels, fields)))
        if (isPlain) known.set(labels, sum)
      }
      sum?.addAt(frame.timeOf(line), plan.sums === "lines" ? 1 : frame.startOf(line + 1) - frame.startOf(line) - 1)
      return sum !== undefined
    })
    return totals.all()
  },

  async streams(selection, signal) {
    const chosen = await new Scan(store, node, selection, signal).choose()
    return Array.from(new Set(chosen.map(({ journal }) => journal)), ({ origin }) => ({ ...origin, node }))
  },
})
