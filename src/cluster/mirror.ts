import type { TopicUpdate } from "../../domain/node/topic.ts"
import type { TopicListener } from "../ports/node-view.ts"
import type { Cancel } from "../ports/time.ts"

/** A node's copy of one topic. */
export class Mirror<Item = unknown> {
  private readonly items = new Map<string, Item>()
  private readonly listeners = new Set<TopicListener<Item>>()
  private isFilled = false

  receive(update: TopicUpdate<Item>): void {
    if (update.whole) this.items.clear()
    for (const [key, item] of update.items) this.items.set(key, item)
    for (const key of update.removed) this.items.delete(key)
    this.isFilled = true
    for (const listener of this.listeners) listener(update, this.items)
  }

  follow(listener: TopicListener<Item>): Cancel {
    this.listeners.add(listener)
    if (this.isFilled) listener({ whole: true, items: [...this.items], removed: [] }, this.items)
    return () => this.listeners.delete(listener)
  }
}
