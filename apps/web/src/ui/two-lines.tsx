import type { ReactNode } from "react";

/** A cell of a list's row: a fact, and a smaller one under it. */
export function TwoLines({ first, second }: { readonly first: ReactNode; readonly second?: ReactNode }): ReactNode {
  return (
    <span className="block min-w-0 *:block *:truncate">
      <span>{first}</span> <span className="text-xs text-muted">{second}</span>{" "}
    </span>
  );
}
