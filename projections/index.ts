export { Agenda } from "./agenda.ts"
export { EVENT_TYPES, type Folded, fold } from "./fold.ts"
export { type Submission, type Surroundings, type Transaction, transact } from "./transact.ts"
