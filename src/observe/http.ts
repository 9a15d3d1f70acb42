/** It never quotes the address, which may hold a secret. */
export function whyUnreachable(error: unknown): string {
  const { name, cause } = error as Error & { readonly cause?: NodeJS.ErrnoException }
  return name === "TimeoutError" ? "no answer came in time" : `no connection could be made (${cause?.code ?? name})`
}
