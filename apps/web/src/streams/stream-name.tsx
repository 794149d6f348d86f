import type { ReactNode } from "react";

export function StreamName({ namespace, name }: { readonly namespace: string; readonly name: string }): ReactNode {
  return (
    <span className="min-w-0 font-medium wrap-anywhere">
      {namespace && <span className="font-normal text-muted">{namespace}.</span>}
      {name}
    </span>
  );
}
