import type { TailEvent, TailedChange } from "@rowtide/control/api-types";
import { useEffect, useState } from "react";
import { ApiError, apiLines } from "../api/client.ts";

const MOST_ENTRIES = 500;
const RETRY_MS = 3000;

/** A change, or the number of those that the tail at `path` has skipped at this point. Later ones have higher ids. */
export type Entry = { readonly id: number } & (
  | { readonly change: TailedChange }
  | { readonly skipped: number; readonly path: string }
);

export interface Tail {
  /** The newest first. */
  readonly entries: readonly Entry[];
  readonly state: "connecting" | Extract<TailEvent, { type: "status" }>["state"];
  readonly error?: ApiError;
}

function withEvent(tail: Tail, event: TailEvent, path: string): Tail {
  if (event.type === "status") return event.state === tail.state ? tail : { entries: tail.entries, state: event.state };
  if (event.type === "error") return withError(tail, new ApiError({ ...event, detail: event.message }));
  const id = (tail.entries[0]?.id ?? 0) + 1;
  const entry = event.type === "change" ? { id, change: event } : { id, skipped: event.count, path };
  return { ...tail, entries: [entry, ...tail.entries.slice(0, MOST_ENTRIES - 1)] };
}

function withError({ entries }: Tail, error: ApiError): Tail {
  return { entries, state: "connecting", error };
}

/** Follows a tail, and opens it again whenever it ends. What has come stays when the path changes. */
export function useTail(path: string): Tail {
  const [tail, setTail] = useState<Tail>({ entries: [], state: "connecting" });
  useEffect(() => {
    const leaving = new AbortController();
    let retry: number | undefined;
    const follow = async (): Promise<void> => {
      setTail((now) => ({ ...now, state: "connecting" }));
      try {
        for await (const event of apiLines<TailEvent>(path, leaving.signal))
          setTail((now) => withEvent(now, event, path));
      } catch (error) {
        if (!leaving.signal.aborted) setTail((now) => withError(now, error as ApiError));
      }
      if (!leaving.signal.aborted) retry = window.setTimeout(follow, RETRY_MS);
    };
    void follow();
    return () => {
      leaving.abort();
      clearTimeout(retry);
    };
  }, [path]);
  return tail;
}
