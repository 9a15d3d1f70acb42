import type { Member, MemberChange } from "../record.ts"

export const votersOf = (members: readonly Member[]): string[] =>
  members.filter((member) => member.role === "voter").map((member) => member.id)

export const isVoter = (members: readonly Member[], id: string): boolean =>
  members.some((member) => member.id === id && member.role === "voter")

export const isSoleVoter = (members: readonly Member[], id: string): boolean =>
  hasMajority(members, (voter) => voter === id)

export function hasMajority(members: readonly Member[], holds: (id: string) => boolean): boolean {
  const voters = votersOf(members)
  return voters.filter(holds).length * 2 > voters.length
}

/** The highest value that a majority of the voters has reached. */
export function reachedByMajority(members: readonly Member[], valueOn: (id: string) => number): number {
  const values = votersOf(members).map(valueOn)
  return values.sort((a, b) => b - a)[values.length >> 1] ?? 0
}

/** Returns `members` itself if the change has already been made. */
export function withChange(members: readonly Member[], { type, id }: MemberChange): readonly Member[] {
  const present = members.find((member) => member.id === id)
  if (type === "add") return present ? members : [...members, { id, role: "learner" }]
  if (type === "remove") return members.filter((member) => member !== present)
  const role = type === "promote" ? "voter" : "learner"
  return present?.role === role ? members : members.map((member) => (member === present ? { id, role } : member))
}
