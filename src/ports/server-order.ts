/** Whom a node asks first: itself if it is a server, and then the last that answered, so a dead one costs one wait. */
export class ServerOrder {
  private preferred: string | undefined

  constructor(
    private readonly self: string,
    private readonly servers: () => readonly string[],
  ) {}

  list(): string[] {
    const rank = (server: string): number => (server === this.self ? 0 : server === this.preferred ? 1 : 2)
    return this.servers().toSorted((a, b) => rank(a) - rank(b))
  }

  answered(server: string): void {
    if (server !== this.self) this.preferred = server
  }
}
