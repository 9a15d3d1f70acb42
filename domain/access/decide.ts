import { IssueJoinToken, RevokeJoinToken } from "./join-tokens.ts"
import { ApplyPolicy, DeletePolicy } from "./policies.ts"
import { IssueCode, SignIn } from "./sign-in.ts"
import { ApplyServiceAccount, ApplyUser, CreateServiceAccount, DeleteServiceAccount, DeleteUser } from "./subjects.ts"
import { ConfigureTokens, IssueAdminToken, IssueToken, RevokeToken, RotateToken, SignOut } from "./tokens.ts"

export const accessDeciders = [
  ApplyPolicy,
  DeletePolicy,
  ApplyUser,
  DeleteUser,
  ApplyServiceAccount,
  CreateServiceAccount,
  DeleteServiceAccount,
  IssueToken,
  ConfigureTokens,
  IssueAdminToken,
  RotateToken,
  RevokeToken,
  IssueCode,
  SignIn,
  SignOut,
  IssueJoinToken,
  RevokeJoinToken,
]
