import { Batch, ByteWriter, DELETED_AT, type FieldChange, Op } from "@rowtide/core";
import { comparable } from "./row-hash.ts";
import type { Subject } from "./subject.ts";
import type { Suspect, Suspects } from "./suspects.ts";
import type { RowDifference } from "./verification.ts";

const SHOWN_CHARACTERS = 200;

export type Difference =
  | { readonly kind: "missing"; readonly source: Suspect }
  | { readonly kind: "different"; readonly source: Suspect; readonly held: Suspect }
  /** With `source`, the mirror has that row's key more than once. */
  | { readonly kind: "extra"; readonly held: Suspect; readonly times: number; readonly source?: Suspect };

/** The mirror's rows of one identity. Rows with no key are all alike, so one stands for them. */
interface Group {
  readonly rows: Suspect[];
  unmatched: number;
}

export function hasKey({ key, mirror }: Subject, batch: Batch, row: number): boolean {
  return key.length > 0 && (mirror.target.keyMayBeNull ?? key.every((place) => batch.start(row, place) >= 0));
}

export function isReadLate({ change }: FieldChange): boolean {
  return change === "READ_LATE" || change === "UNAVAILABLE";
}

/** Matches the two sides' rows of one part. */
export async function* differencesIn(
  subject: Subject,
  sides: { readonly source: Suspects; readonly mirror: Suspects },
  part: number,
): AsyncGenerator<Difference[]> {
  const groups = new Map<string, Group>();
  for await (const rows of sides.mirror.read(part)) {
    for (const held of rows) {
      const group = groups.get(held.identity) ?? { rows: [], unmatched: 0 };
      if (group.unmatched++ === 0) groups.set(held.identity, group);
      if (group.unmatched === 1 || hasKey(subject, held.batch, held.row)) group.rows.push(held);
    }
  }
  for await (const rows of sides.source.read(part)) {
    yield rows.flatMap((source): Difference[] => {
      const group = groups.get(source.identity);
      if (!group) return [{ kind: "missing", source }];
      const isKeyed = subject.key.length > 0;
      if (--group.unmatched === 0 || isKeyed) groups.delete(source.identity);
      if (!isKeyed) return [];
      const held = group.rows[0]!;
      const twins: Difference[] = group.unmatched > 0 ? [{ kind: "extra", held, times: group.unmatched, source }] : [];
      const isHeld = group.rows.some((held) => isEqual(subject, source, held));
      return isHeld ? twins : [{ kind: "different", source, held }, ...twins];
    });
  }
  yield [...groups.values()].map(({ rows, unmatched }) => ({ kind: "extra", held: rows[0]!, times: unmatched }));
}

function notesOf({ batch, row }: Suspect): readonly FieldChange[] {
  return batch.fieldChanges.get(row) ?? [];
}

function isEqual(subject: Subject, source: Suspect, held: Suspect): boolean {
  if (notesOf(source).length > 0 || notesOf(held).some(isReadLate))
    return differingColumns(subject, source, held).length === 0;
  return source.values === held.values && !held.isMarked;
}

function differingColumns({ columns }: Subject, source: Suspect, held: Suspect): string[] {
  const both = new Batch(columns, new ByteWriter(), 2);
  for (const suspect of [source, held]) addValues(both, suspect, Op.Read);
  const spelled = comparable(both, columns);
  // Notes name columns as they were called when the row was written, so an original is looked for among all.
  const originals = new Set(notesOf(held).map(({ original }) => original));
  const lost = notesOf(source).filter(({ original }) => original !== undefined && !originals.has(original));
  const late = notesOf(held).filter(isReadLate);
  const names = columns.flatMap(({ name }, column) => {
    const isAbout = ({ field }: FieldChange): boolean => field === name;
    return !late.some(isAbout) && (lost.some(isAbout) || !spelled.sameCells(0, 1, [column])) ? name : [];
  });
  return held.isMarked ? [...names, DELETED_AT] : names;
}

/** Starts a row with a suspect's values and notes. */
export function addValues(into: Batch, { batch, row }: Suspect, op: Op): void {
  into.startRowFrom(batch, row, op);
  for (let column = 0; column < batch.width; column++) {
    const start = batch.start(row, column);
    if (start < 0) into.addNull();
    else into.addBytes(batch.data.buffer, start, batch.end(row, column));
  }
}

export function describeDifference(subject: Subject, difference: Difference): RowDifference {
  const { columns, mirror } = subject;
  const { shard } = mirror.target;
  const { batch, row } = difference.kind === "extra" ? difference.held : difference.source;
  const shown = (subject.key.length > 0 ? subject.key : [...columns.keys()]).map((place) => {
    const text = batch.text(row, place) ?? null;
    // A slice would keep the whole value in memory.
    const cut = text && text.length > SHOWN_CHARACTERS && `${Buffer.from(text.slice(0, SHOWN_CHARACTERS))}…`;
    return [columns[place]!.name, cut || text];
  });
  return {
    kind: difference.kind,
    key: Object.fromEntries(shard ? [...shown, [shard.column, shard.value]] : shown),
    columns: difference.kind === "different" ? differingColumns(subject, difference.source, difference.held) : [],
  };
}
