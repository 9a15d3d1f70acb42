const HEADER_BYTES = 8
export const STDOUT = 1
export const STDERR = 2

const LAST_CHANNEL = 3
const MAX_LINE_BYTES = 64 * 1024

export interface Frame {
  readonly channel: number | undefined
  readonly bytes: Buffer
}

/** The log of a container with a terminal has no frames, only lines that start with their time. */
export async function* logFramesIn(chunks: AsyncIterable<Buffer>): AsyncIterable<readonly Frame[]> {
  const iterator = chunks[Symbol.asyncIterator]()
  const first = await iterator.next()
  if (first.done) return
  async function* all(): AsyncIterable<Buffer> {
    yield first.value
    yield* { [Symbol.asyncIterator]: () => iterator }
  }
  try {
    yield* first.value.readUInt8(0) > LAST_CHANNEL ? terminalLinesIn(all()) : framesIn(all())
  } finally {
    await iterator.return?.()
  }
}

async function* terminalLinesIn(chunks: AsyncIterable<Buffer>): AsyncIterable<readonly Frame[]> {
  let rest = Buffer.alloc(0)
  for await (const chunk of chunks) {
    rest = Buffer.concat([rest, chunk])
    const frames: Frame[] = []
    for (let end = rest.indexOf("\n"); end >= 0; end = rest.indexOf("\n")) {
      frames.push({ channel: STDOUT, bytes: rest.subarray(0, end + 1) })
      rest = rest.subarray(end + 1)
    }
    // A program that redraws one line for ever must not fill the node's memory.
    rest = rest.subarray(0, MAX_LINE_BYTES)
    if (frames.length > 0) yield frames
  }
  if (rest.length > 0) yield [{ channel: STDOUT, bytes: rest }]
}

/** As many at a time as have arrived. The client's own demultiplexer cannot be slowed down by its reader. */
export async function* framesIn(chunks: AsyncIterable<Buffer>): AsyncIterable<readonly Frame[]> {
  let rest = Buffer.alloc(0)
  for await (const chunk of chunks) {
    rest = Buffer.concat([rest, chunk])
    const frames: Frame[] = []
    while (rest.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + rest.readUInt32BE(4)
      if (rest.length < end) break
      frames.push({ channel: rest[0], bytes: rest.subarray(HEADER_BYTES, end) })
      rest = rest.subarray(end)
    }
    if (frames.length > 0) yield frames
  }
}
