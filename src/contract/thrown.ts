/** A connection that fails on several addresses has a code and no message. */
export const messageOf = (thrown: unknown): string =>
  thrown instanceof Error ? thrown.message || ((thrown as NodeJS.ErrnoException).code ?? "") : String(thrown)
