import { createCipheriv } from "node:crypto"

/**
 * Encrypts, and decrypts as well. A key serves one archive, so the counter starts at zero. There is no tag, since the
 * log holds the digest of the encrypted bytes, and reading a blob fails unless they match it.
 */
export async function* ciphered(chunks: AsyncIterable<Uint8Array>, key: Uint8Array): AsyncGenerator<Uint8Array> {
  const cipher = createCipheriv("aes-256-ctr", key, Buffer.alloc(16))
  for await (const chunk of chunks) yield cipher.update(chunk)
}
