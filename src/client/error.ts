import { type Problem, type ProblemReason, problem } from "../contract/problem.ts"

/** Every failure of the client, whether a server refused the call or none answered. */
export class RuneError extends Error {
  override readonly name = "RuneError"
  readonly problem: Problem

  constructor(problem: Problem) {
    super(problem.detail)
    this.problem = problem
  }
}

export const runeError = (title: ProblemReason, detail: string, more?: Partial<Problem>): RuneError =>
  new RuneError(problem(title, detail, more))

export const isProblem = (error: unknown, title: ProblemReason): error is RuneError =>
  error instanceof RuneError && error.problem.title === title

/** Worth another try, later or on another server. */
export const isTransient = ({ status }: Problem): boolean => status === 429 || status === 503

export const mayHaveApplied = ({ fate, status }: Problem): boolean => (fate ? fate === "unknown" : status === 503)
