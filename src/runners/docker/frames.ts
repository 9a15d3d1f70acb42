const HEADER_BYTES = 8
export const STDOUT = 1
export const STDERR = 2

export interface Frame {
  readonly channel: number | undefined
  readonly bytes: Buffer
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
