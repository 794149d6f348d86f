import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Button, Spinner } from "./button.tsx";
import { ErrorNotice } from "./notice.tsx";

const ROW_WIDTHS = ["w-2/5", "w-1/4", "w-1/3"];

/** The outline of rows to come. A wait that takes a while has a label, which says what for. */
export function Loading({ label }: { readonly label?: string }): ReactNode {
  return label ? (
    <p role="status" className="flex items-center justify-center gap-2 py-16 text-muted">
      <Spinner />
      {label}…
    </p>
  ) : (
    <div role="status" className="divide-y">
      <span className="sr-only">Loading…</span>
      {ROW_WIDTHS.map((width) => (
        <div key={width} className="flex items-center justify-between px-4 py-5">
          <span className={`skeleton ${width}`} />
          <span className="skeleton w-16" />
        </div>
      ))}
    </div>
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
      {query.error && (
        <div className="in-[.panel]:p-3">
          <ErrorNotice error={query.error} action={retry} />
        </div>
      )}
      {query.isPending && <Loading label={label} />}
      {query.data !== undefined && children(query.data)}
    </>
  );
}
