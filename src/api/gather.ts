/**
 * Runs tasks back to back, in order, when `schedule` next calls. Each system call cools the processor's caches, so the
 * same code costs half as much for many calls in a row as it does between their reads and writes.
 */
export function gatherer(schedule: (drain: () => void) => void): (task: () => void) => void {
  let tasks: (() => void)[] = []
  function drain(): void {
    const due = tasks
    tasks = []
    for (const task of due) task()
  }
  return (task) => {
    if (tasks.push(task) === 1) schedule(drain)
  }
}
