/** A fault in an archive's own bytes, which no retry mends. Its message follows the archive's name. */
export class Unsound extends Error {}

export const wrongDigest = (found: string, expected: string): Unsound =>
  new Unsound(`has the wrong digest: its SHA-256 is ${found}, not ${expected}`)
