/** Runs a task for its callers, one run at a time. Each gets a run that begins after its call. */
export function coalesced(task: () => Promise<void>): () => Promise<void> {
  let latest = Promise.resolve()
  let isQueued = false
  const begin = (): Promise<void> => {
    isQueued = false
    return task()
  }
  return () => {
    if (!isQueued) latest = latest.then(begin, begin)
    isQueued = true
    return latest
  }
}
