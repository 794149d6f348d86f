import type { Lineage, Table, Target, TargetColumn } from "@rowtide/core";
import type { CursorState } from "../checkpoint.ts";

/** Answers, for one change of layout, what became of each column and where each comes from. */
export class Transition {
  readonly from: Table;
  readonly to: Table;
  /** Whether the source has said which columns were renamed. */
  private readonly isTold: boolean;
  private readonly successors = new Map<string, string>();
  private readonly origins = new Map<string, string>();

  constructor(from: Table, to: Table, told?: Lineage) {
    const lineage: Lineage = told ?? new Map();
    this.isTold = told !== undefined;
    this.from = from;
    this.to = to;
    const former = new Set(from.columns.map(({ name }) => name));
    const renamedAway = new Set(lineage.values());
    for (const { name } of to.columns) {
      const origin = lineage.has(name) ? lineage.get(name) : renamedAway.has(name) ? null : name;
      if (!origin || !former.has(origin)) continue;
      this.successors.set(origin, name);
      this.origins.set(name, origin);
    }
  }

  /** Undefined for a column that was dropped. */
  successorOf(name: string): string | undefined {
    return this.successors.get(name);
  }

  /** Undefined for a column that is new. */
  originOf(name: string): string | undefined {
    return this.origins.get(name);
  }

  /** For a column that seems new where renames are not told: one of its kind that has vanished from its place. */
  likelyOriginOf(name: string): string | undefined {
    const place = this.to.columns.findIndex((column) => column.name === name);
    const former = this.from.columns[place];
    const fits = former?.type.kind === this.to.columns[place]!.type.kind && !this.successors.has(former.name);
    return fits && !this.isTold ? former.name : undefined;
  }

  /** The same table at the destination, with each column tied to what its source column has become. */
  carry(target: Target): Target {
    const follow = (column: TargetColumn): TargetColumn => {
      const source = column.source && (this.successorOf(column.source) ?? null);
      return source === column.source ? column : { ...column, source, ...(source !== null && { renamed: true }) };
    };
    const isDropped = ({ source }: TargetColumn): boolean => source !== null && !this.successors.has(source);
    return {
      ...target,
      columns: target.columns.filter((column) => !isDropped(column)).map(follow),
      kept: [...target.kept, ...target.columns.filter(isDropped)].map(follow),
    };
  }
}

/** The next layout's columns that were ignored so far, and with `addsNew` its new ones. */
export function carryIgnored(
  ignored: readonly string[] | undefined,
  transition: Transition,
  addsNew: boolean,
): string[] | undefined {
  const names = transition.to.columns.flatMap(({ name }) => {
    const origin = transition.originOf(name);
    return (origin === undefined ? addsNew : ignored?.includes(origin)) ? [name] : [];
  });
  return names.length > 0 ? names : undefined;
}

/** The cursor's state for the next layout. Undefined where the cursor's column has become another thing. */
export function carryCursor(cursor: CursorState, column: string, transition: Transition): CursorState | undefined {
  const kindIn = ({ columns }: Table, name?: string): unknown => columns.find((each) => each.name === name)?.type.kind;
  if (kindIn(transition.from, column) !== kindIn(transition.to, transition.successorOf(column))) return undefined;
  if (!cursor.seen) return cursor;
  const columns = cursor.seen.columns.map((each) => ({ ...each, name: transition.successorOf(each.name) ?? "" }));
  return { ...cursor, seen: { ...cursor.seen, columns } };
}
