import type { VNode } from "preact"
import { useLayoutEffect, useRef, useState } from "preact/hooks"
import uPlot from "uplot"
import { useCell } from "../data/cell.ts"
import { isDark } from "../data/theme.ts"
import { compact, dateOf } from "../data/words.ts"

export interface Trace {
  readonly label: string
  /** The name of a colour of the style sheet. */
  readonly colour: string
  readonly values: readonly number[]
}

interface Props {
  readonly label: string
  /** In milliseconds. Each bar ends at its time. */
  readonly times: readonly number[]
  readonly traces: readonly Trace[]
  /** Stacked bars this wide, in place of lines. */
  readonly barMs?: number
  readonly height?: number
  /** A level to draw across. */
  readonly threshold?: number
  readonly format?: (value: number) => string
  readonly onZoom?: (from: number, to: number) => void
}

const FONT = "11px Inter, sans-serif"

/** A canvas knows nothing of custom properties. */
function resolved(colour: string, within: HTMLElement): string {
  within.style.color = `var(--${colour})`
  return getComputedStyle(within).color
}

function dataOf({ times, traces, barMs }: Props): uPlot.AlignedData {
  if (!barMs) return [[...times], ...traces.map(({ values }) => [...values])]
  const stacked = traces.map((_, top) =>
    times.map((_, at) => traces.slice(0, top + 1).reduce((sum, { values }) => sum + (values[at] ?? 0), 0) || null),
  )
  // The tallest is drawn first, and the others over it.
  return [times.map((time) => time - barMs / 2), ...stacked.reverse()]
}

function optionsFor(latest: { current: Props }, host: HTMLElement, onPoint: (at?: number) => void): uPlot.Options {
  const { traces, barMs, height = 150, threshold, format = compact, onZoom } = latest.current
  const [ink, line, alarm] = ["faint", "line", "bad"].map((colour) => resolved(colour, host))
  const axis = { stroke: ink, font: FONT, ticks: { show: false } }
  const seriesOf = ({ colour }: Trace): uPlot.Series => {
    const paint = resolved(colour, host)
    const points = { show: false }
    if (barMs) return { points, fill: paint, width: 0, paths: uPlot.paths.bars?.({ size: [0.8, 40] }) }
    return { points, stroke: paint, width: 1.75, fill: traces.length > 2 ? undefined : paint.replace(")", ", 0.1)") }
  }
  function drawThreshold(plot: uPlot): void {
    if (threshold === undefined) return
    const { ctx, bbox } = plot
    ctx.fillStyle = alarm ?? ""
    const y = Math.round(plot.valToPos(threshold, "y", true))
    for (let x = bbox.left; x < bbox.left + bbox.width; x += 10) ctx.fillRect(x, y, 5, devicePixelRatio)
  }
  function zoom(plot: uPlot): void {
    const { left, width } = plot.select
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false)
    if (width > 4) latest.current.onZoom?.(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"))
  }
  const margin = (barMs ?? 0) / 2
  return {
    width: host.clientWidth,
    height,
    ms: 1,
    padding: [8, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: !barMs }, drag: { x: onZoom !== undefined, y: false, setScale: false } },
    scales: {
      x: { range: (_, from, to) => [from - margin, to + margin] },
      y: {
        range: (_, __, most) => [
          0,
          1.1 * Math.max(most ?? 0, threshold ?? 0, barMs || format !== compact ? 4 : 0) || 1,
        ],
      },
    },
    axes: [
      {
        ...axis,
        grid: { show: false },
        size: 26,
        space: 84,
        values: (_, times, __, ___, stepMs) => times.map((time) => tickOf(time, stepMs)),
      },
      {
        ...axis,
        grid: { stroke: line, width: 1 },
        size: format === compact ? 42 : 72,
        space: 30,
        values: (_, values) => values.map(format),
      },
    ],
    series: [{}, ...(barMs ? traces.toReversed() : traces).map(seriesOf)],
    hooks: { draw: [drawThreshold], setSelect: [zoom], setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
  }
}

function tickOf(time: number, stepMs: number): string {
  const [day = "", clock = ""] = dateOf(time).split(", ")
  return stepMs >= 86_400_000 ? day : stepMs >= 60_000 ? clock.slice(0, 5) : clock
}

/** Its legend has the values under the pointer, or else each bar's total or each line's last. */
export function Chart(props: Props): VNode {
  const { label, times, traces, barMs, height = 150, threshold, format = compact } = props
  const host = useRef<HTMLDivElement>(null)
  const plot = useRef<uPlot>(null)
  const latest = useRef(props)
  latest.current = props
  const [point, setPoint] = useState<number>()
  const looks = JSON.stringify([useCell(isDark), barMs, threshold, traces.map(({ colour }) => colour)])

  useLayoutEffect(() => {
    const element = host.current
    if (!element) return undefined
    const made = new uPlot(optionsFor(latest, element, setPoint), dataOf(props), element)
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }))
    observer.observe(element)
    plot.current = made
    return () => {
      observer.disconnect()
      made.destroy()
    }
  }, [looks])
  useLayoutEffect(() => plot.current?.setData(dataOf(props)), [times])

  const pointed = point === undefined ? undefined : times[point]
  const figureOf = ({ values }: Trace): number =>
    (point !== undefined ? values[point] : barMs ? values.reduce((sum, one) => sum + one, 0) : values.at(-1)) ?? 0
  return (
    <figure class="chart" aria-label={label}>
      <div ref={host} style={{ height: `${height}px` }} />
      <figcaption>
        {traces.map((trace) => (
          <span key={trace.label}>
            <i style={{ background: `var(--${trace.colour})` }} />
            {trace.label} <b>{format(figureOf(trace))}</b>
          </span>
        ))}
        {pointed !== undefined && <time>{dateOf(pointed)}</time>}
      </figcaption>
    </figure>
  )
}
