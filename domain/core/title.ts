export interface Named {
  readonly namespace?: string
  readonly name: string
}

export const fullName = ({ namespace, name }: Named): string => (namespace ? `${namespace}/${name}` : name)

export const titleOf = (target: Named & { readonly kind: string }): string => `${target.kind} ${fullName(target)}`
