import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Button, Spinner } from "./button.tsx";
import { ErrorNotice } from "./notice.tsx";

export function Loading({ label = "Loading" }: { readonly label?: string }): ReactNode {
  return (
    <p role="status" className="flex items-center justify-center gap-2 py-16 text-muted">
      <Spinner />
      {label}…
    </p>
  );
}

interface LoadedProps<Data> {
  readonly query: UseQueryResult<Data>;
  readonly label?: string;
  readonly children: (data: Data) => ReactNode;
}

/** A query's loading and error states. Data that was loaded stays on show, with any form on it, under a later error. */
export function Loaded<Data>({ query, label, children }: LoadedProps<Data>): ReactNode {
  const retry = <Button onClick={() => query.refetch()}>Try again</Button>;
  return (
    <>
      <ErrorNotice error={query.error} action={retry} />
      {query.isPending && <Loading label={label} />}
      {query.data !== undefined && children(query.data)}
    </>
  );
}
