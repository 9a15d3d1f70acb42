export const RAFT_SUBJECTS = "raft.>"

/** A node may publish only with its own id as `from`, so the subject authenticates the sender. */
export const linkSubject = (from: string, to: string): string => `link.${from}.${to}`

export const senderOf = (subject: string): string => subject.slice("link.".length, subject.lastIndexOf("."))
