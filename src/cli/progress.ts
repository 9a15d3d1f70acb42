import { fullName } from "../../domain/core/title.ts"
import { reasonOf } from "../client/columns.ts"
import type { Client, ViewOf } from "../client/index.ts"
import { describeStage, type Stage, sketchOf } from "../client/stages.ts"
import { note, printable } from "./output.ts"

type Service = ViewOf<"services">
type Instance = ViewOf<"instances">

/** Up to this many services are read and reported one by one; more are listed and summed up. */
export const FEW = 20

/** Up to the first number of instances each has its timeline shown, and up to the second they are counted by stage. */
const MAX_TIMELINES = 12
const MAX_COUNTED = 500

const SLOW_STAGE_MS = 3_000
const SUMMARY_INTERVAL_MS = 1_000

export function standingOf(service: Service): string {
  const { status, scale, instanceCounts: counts, scaling } = service
  const older = counts.ready > counts.upToDate ? `, ${counts.ready} serving` : ""
  const count = scale === 0 ? `${counts.live} left` : `${counts.upToDate}/${counts.desired} ready${older}`
  const standing = scale === 0 && status === "Running" ? "Stopped" : `${status}, ${count}`
  const goal = scaling?.status === "in_progress" ? `, on the way to ${scaling.target_scale}` : ""
  return `service ${fullName(service)}: ${standing}${goal}${service.statusReason ? ` (${reasonOf(service)})` : ""}`
}

/** One line of a report, under which instances may be shown. */
interface Section {
  readonly key: string
  readonly heading: string
  /** Its heading is worth a line of its own, however soon after the last. */
  readonly isUrgent: boolean
  readonly instances: readonly Instance[]
}

type Screen = (sections: readonly Section[]) => void

/** Draws over what it drew before. */
async function terminalScreen(): Promise<Screen> {
  const redraw = (await import("log-update")).createLogUpdate(process.stderr, { showCursor: true })
  const linesOf = ({ heading, instances }: Section): string[] => {
    const latest = new Map(instances.map((one) => [one.ordinal, one]))
    return [heading, ...Array.from(latest.values(), ({ name, timeline }) => `  ${name}  ${sketchOf(timeline)}`)]
  }
  return (sections) => redraw(sections.flatMap(linesOf).map(printable).join("\n"))
}

/** Only ever adds lines. */
function plainScreen(): Screen {
  const shown = new Map<string, { news: string; at: number }>()
  const show = (key: string, news: string, line: string, restMs: number): void => {
    const last = shown.get(key)
    if (last && (last.news === news || performance.now() - last.at < restMs)) return
    shown.set(key, { news, at: performance.now() })
    note(printable(line))
  }
  const showStage = ({ id, name }: Instance, stage: Stage): void => {
    const isRunning = stage.status === "Running"
    if (isRunning && stage.durationMs < SLOW_STAGE_MS) return
    const news = `${stage.status} ${stage.attempt} ${stage.message}`
    show(`${id} ${stage.stage}`, news, `  ${name}: ${describeStage(stage)}`, isRunning ? SLOW_STAGE_MS : 0)
  }
  return (sections) => {
    for (const { key, heading, isUrgent, instances } of sections) {
      for (const instance of instances) for (const stage of instance.timeline) showStage(instance, stage)
      show(key, heading, heading, isUrgent ? 0 : SUMMARY_INTERVAL_MS)
    }
  }
}

function tallyOf(instances: readonly Instance[]): string {
  const counts = new Map<string, number>()
  for (const { timeline, ready, endedAt } of instances) {
    const stage = ready || endedAt ? undefined : timeline.at(-1)?.stage
    if (stage) counts.set(stage, (counts.get(stage) ?? 0) + 1)
  }
  return [...counts]
    .map(([stage, count]) => `; ${count} at ${stage === "ready" ? "the readiness check" : stage}`)
    .join("")
}

/** Shows how a rollout is going, on stderr. */
export class Progress {
  readonly #client: Client
  readonly #total: number
  readonly #screen = process.stderr.isTTY && process.stderr.columns > 0 ? terminalScreen() : plainScreen()
  readonly #sections = new Map<string, Section>()
  /** By service, the instances whose story was over at the first look. */
  readonly #old = new Map<string, ReadonlySet<string>>()
  readonly #stageStarts = new Map<string, number>()
  #mostInstances = 0

  constructor(client: Client, total: number) {
    this.#client = client
    this.#total = total
  }

  /** `services` are those that had no verdict before this look. */
  async show(services: readonly Service[], running: number, failed: number): Promise<void> {
    const total = this.#total
    const desired = services.reduce((sum, { instanceCounts }) => sum + instanceCounts.desired, 0)
    this.#mostInstances = Math.max(this.#mostInstances, desired)
    const heading = `${running} of ${total} services are running${failed > 0 ? `, ${failed} failed` : ""}`
    const sections =
      total > FEW
        ? [{ key: "", heading, isUrgent: running + failed === total, instances: [] }]
        : await Promise.all(services.map((service) => this.#sectionOf(service)))
    for (const section of sections) this.#sections.set(section.key, section)
    const draw = await this.#screen
    draw([...this.#sections.values()])
  }

  async #sectionOf(service: Service): Promise<Section> {
    const isDetailed = this.#mostInstances <= MAX_TIMELINES
    // The verdict does not depend on these, so the wait goes on without them.
    const instances = this.#mostInstances <= MAX_COUNTED ? await this.#newcomersOf(service).catch(() => []) : []
    return {
      key: service.id,
      heading: `${standingOf(service)}${isDetailed ? "" : tallyOf(instances)}`,
      isUrgent: isDetailed || service.status === "Running" || service.status === "Failed",
      instances: isDetailed ? instances.map((instance) => this.#timed(instance)) : [],
    }
  }

  async #newcomersOf({ id, name, namespace, metadata }: Service): Promise<Instance[]> {
    const all = await this.#client.list("instances", { namespace, service: name, all: true })
    const old = this.#old.get(id) ?? new Set(all.flatMap((one) => (one.ready || one.endedAt ? one.id : [])))
    this.#old.set(id, old)
    return all
      .filter((one) => !old.has(one.id) && one.metadata.serviceGeneration === metadata.templateGeneration)
      .sort((a, b) => a.ordinal - b.ordinal || a.id.localeCompare(b.id))
  }

  /** A stage under way is timed here, since the cluster's clock need not agree with ours. */
  #timed(instance: Instance): Instance {
    const timeline = instance.timeline.map((stage) => {
      if (stage.status !== "Running") return stage
      const key = `${instance.id} ${stage.stage}`
      const start = this.#stageStarts.get(key) ?? performance.now() - stage.durationMs
      this.#stageStarts.set(key, start)
      return { ...stage, durationMs: performance.now() - start }
    })
    return { ...instance, timeline }
  }
}
