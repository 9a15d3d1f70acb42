import { hash } from "node:crypto"
import { FORMAT_VERSION } from "../../domain/cluster/format.ts"
import type { Entry } from "../../domain/entry.ts"
import { assertKnownVersion } from "./batch.ts"
import { Fault } from "./replay.ts"
import { type Edition, FIRST_EDITION, readSnapshot, writeSnapshot } from "./snapshot.ts"

/**
 * An export is JSON, a value on each line: a heading; chunks of the state that it starts from, unless that is the
 * empty one; the entries; and an ending. From the heading on, each `hash` covers its line and the hash before.
 */
export interface Heading {
  readonly runelogExport: number
  readonly first: number
  readonly last: number
  /** The state after the last entry. A selection of entries has none, and cannot be replayed. */
  readonly stateHash?: string
}

type Line = Partial<Heading & Entry & { readonly snapshot: string; readonly end: number; readonly hash: string }>

const PIECE_BYTES = 64 * 1024

const link = (previous: string, json: string): string => hash("sha256", previous + json).slice(0, 32)

/** `origin` is the state before the first entry, for an export that is whole. */
export async function* writeExport(
  heading: Omit<Heading, "runelogExport">,
  origin: Edition | undefined,
  entries: AsyncIterable<Entry>,
): AsyncGenerator<string> {
  let previous = ""
  const lineOf = (value: object): string => {
    const json = JSON.stringify(value)
    previous = link(previous, json)
    return `${json.slice(0, -1)},"hash":"${previous}"}\n`
  }
  yield lineOf({ runelogExport: FORMAT_VERSION, ...heading })
  if (origin && origin.state.index > 0)
    for await (const chunk of writeSnapshot(origin))
      yield `${JSON.stringify({ snapshot: Buffer.from(chunk).toString("base64") })}\n`
  let piece = ""
  for await (const entry of entries) {
    piece += lineOf(entry)
    if (piece.length < PIECE_BYTES) continue
    yield piece
    piece = ""
  }
  yield piece + lineOf({ end: heading.last })
}

function parse(text: string): Line {
  try {
    return { ...JSON.parse(text) }
  } catch {
    return {}
  }
}

async function* valuesOf(lines: AsyncIterable<string>): AsyncGenerator<Line, undefined> {
  // `trim` takes a byte order mark off too.
  for await (const line of lines) if (line.trim() !== "") yield parse(line.trim())
}

const follows = (previous: string, { hash: own, ...content }: Line): boolean =>
  own === link(previous, JSON.stringify(content))

export interface Export {
  readonly heading: Heading
  readonly origin: Edition
  readonly runs: AsyncIterable<readonly Entry[]>
}

export async function readExport(text: AsyncIterable<string>): Promise<Export> {
  const lines = valuesOf(text)
  const { value: top = {} } = await lines.next()
  if (typeof top.runelogExport !== "number")
    throw new Error("It is not a file from `rune log export` or `rune cluster backup`. An export is UTF-8 text.")
  assertKnownVersion(top.runelogExport)
  if (!follows("", top)) throw new Fault({ index: 0, message: "The export's first line was changed." })
  const heading = top as Heading
  const isWhole = heading.stateHash !== undefined
  let { value: line } = await lines.next()

  async function* chunks(): AsyncGenerator<Uint8Array> {
    for (; typeof line?.snapshot === "string"; { value: line } = await lines.next())
      yield Buffer.from(line.snapshot, "base64")
  }

  /** Looks through the rest, to tell an entry that was moved from one that is gone. */
  async function misplacement(index: number): Promise<Fault> {
    for await (const later of lines)
      if (later.index === index)
        return new Fault({ index, message: `Entry ${index} is out of order: it comes after entry ${line?.index}.` })
    return new Fault({ index, message: `Entry ${index} is missing.` })
  }

  async function faultAt(expected: number, found: Line, previous: string): Promise<Fault> {
    const fault = (index: number, what: string): Fault => new Fault({ index, message: `Entry ${index} ${what}.` })
    const { index = found.end === undefined ? expected : Number.POSITIVE_INFINITY } = found
    if (found.index === undefined && expected > heading.last)
      return new Fault({ index: expected, message: "The export's last line was changed." })
    if (isWhole && follows(previous, { ...found, index: expected })) return fault(expected, "was changed")
    if (index < expected) return fault(index, `is repeated or out of order: it comes after entry ${expected - 1}`)
    if (isWhole && index > expected && expected <= heading.last) return misplacement(expected)
    if (found.end !== undefined) return fault(expected - 1, "is followed by a line that was changed or is missing")
    return fault(index, isWhole ? "was changed" : "was changed, or what came before it was removed or moved")
  }

  async function* runs(): AsyncGenerator<readonly Entry[]> {
    let [previous = "", expected] = [top.hash, heading.first]
    for (; line; { value: line } = await lines.next()) {
      if (!follows(previous, line)) throw await faultAt(expected, line, previous)
      const { hash: own = "", ...entry } = line
      if (entry.index === undefined) {
        if ((await lines.next()).done) return
        throw new Fault({ index: expected, message: `Something was added after entry ${expected - 1}, the last.` })
      }
      yield [entry as Entry]
      previous = own
      expected = entry.index + 1
    }
    throw new Fault({ index: expected, message: `The export is cut short after entry ${expected - 1}.` })
  }

  const origin = isWhole && heading.first > 1 ? await readSnapshot(chunks()) : FIRST_EDITION
  return { heading, origin, runs: runs() }
}
