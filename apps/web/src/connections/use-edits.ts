import { useMemo, useState } from "react";

type Parts<Part> = ReadonlyMap<string, Part>;

export interface Edits<Part> {
  readonly draft: Parts<Part>;
  /** Rises with each edit. */
  readonly revision: number;
  readonly change: (draft: Parts<Part>) => void;
  readonly discard: () => void;
  /** For when the draft has been saved. It leaves edits that were made since this render. */
  readonly forget: () => void;
}

/**
 * Lays the user's edits over what is stored. The other parts follow the store, so that saving undoes nothing that a
 * sync or an API client has changed while the page was open.
 */
export function useEdits<Part>(stored: Parts<Part>): Edits<Part> {
  const [{ edits, revision }, setState] = useState({ edits: new Map<string, Part | undefined>(), revision: 0 });
  const draft = useMemo(() => {
    if (edits.size === 0) return stored;
    return new Map([...new Map([...stored, ...edits])].filter(([, part]) => part !== undefined)) as Parts<Part>;
  }, [stored, edits]);
  return {
    draft,
    revision,
    change(next) {
      const changed = [...draft.keys(), ...next.keys()].filter((key) => next.get(key) !== draft.get(key));
      const entries = changed.map((key) => [key, next.get(key)] as const);
      setState({ edits: new Map([...edits, ...entries]), revision: revision + 1 });
    },
    discard: () => setState({ edits: new Map(), revision: revision + 1 }),
    forget: () => setState((present) => (present.revision === revision ? { edits: new Map(), revision } : present)),
  };
}
