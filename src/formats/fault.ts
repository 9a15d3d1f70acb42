import { LineCounter } from "yaml"

/** A place in a user's file. Lines and columns count from 1, and a fault of the whole file has neither. */
export interface Place {
  readonly file: string
  readonly line?: number
  readonly column?: number
}

export interface Fault extends Place {
  readonly message: string
}

/** Notes a fault at an offset in the text that is being read. */
export type Report = (offset: number, message: string) => void

export const UNSUPPORTED = "is not supported by this version of Runelog"

export function placeFinder({
  file,
  text,
}: {
  readonly file: string
  readonly text: string
}): (offset: number) => Place {
  const lines = new LineCounter()
  for (const { index } of text.matchAll(/(?<=^|\n)/g)) lines.addNewLine(index)
  return (offset) => {
    const { line, col } = lines.linePos(offset)
    return { file, line, column: col }
  }
}

/** In the order of the text. What is copied from a web page has spaces that look right and are not. */
export function placedFaults(
  text: string,
  found: readonly { readonly offset: number; readonly message: string }[],
  placeAt: (offset: number) => Place,
): Fault[] {
  const suspect = new Set(Array.from(text.matchAll(/\u00A0.*/g), ({ index }) => placeAt(index).line))
  return found
    .toSorted((a, b) => a.offset - b.offset)
    .map(({ offset, message }) => {
      const place = placeAt(offset)
      return { ...place, message: suspect.has(place.line) ? `${message} (this line has a no-break space)` : message }
    })
}

export const describePlace = ({ file, line, column }: Place): string =>
  line === undefined ? file : `${file}:${line}:${column}`

export const describeFault = (fault: Fault): string => `${describePlace(fault)}: ${fault.message}`

export const mebibytes = (bytes: number): string => `${bytes / 2 ** 20} MiB`

/** Ends a reading that cannot go on. */
export class Faulty extends Error {
  readonly faults: readonly Fault[]

  constructor(...faults: readonly Fault[]) {
    super(faults.map(describeFault).join("\n"))
    this.faults = faults
  }
}
