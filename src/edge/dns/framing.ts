const LENGTH_BYTES = 2

/** Over TCP each message follows its length. */
export function framed(message: Buffer): Buffer {
  const length = Buffer.alloc(LENGTH_BYTES)
  length.writeUInt16BE(message.length)
  return Buffer.concat([length, message])
}

export async function* messagesOf(stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let unread: Buffer = Buffer.alloc(0)
  for await (const chunk of stream) {
    unread = Buffer.concat([unread, chunk])
    while (unread.length >= LENGTH_BYTES && unread.length >= LENGTH_BYTES + unread.readUInt16BE()) {
      const end = LENGTH_BYTES + unread.readUInt16BE()
      yield unread.subarray(LENGTH_BYTES, end)
      unread = unread.subarray(end)
    }
  }
}
