import { type Batch, type Condition, shortHash, type Table, type Target, UNDECLARED_FIELD } from "@rowtide/core";
import { mapTests, testedColumns, typedTest } from "../filters/condition.ts";
import type { WantedColumn } from "../target/layout.ts";
import { type Bearers, columnMeant } from "./bearers.ts";
import { type Disguiser, disguiseColumn, disguiserOf, signatureOf } from "./disguise.ts";
import { hidesValues, type MapperRules, type Treatment, UNTREATED } from "./rules.ts";

const EXCLUDED = "excluded";

/** What was done to a stream's rows so far, by which an edit of its mappers is noticed. */
export interface ShapeRecord {
  /** Each hidden column, with EXCLUDED or the signature of its disguise. */
  readonly hidden: readonly (readonly [column: string, how: string])[];
  readonly filter?: string;
}

/** What a stream's mappers do to one layout of its table. */
export class Shape {
  readonly table: Table;
  readonly bearers: Bearers | undefined;
  /** By the layout's names, with canonical values. */
  readonly condition: Condition | undefined;
  readonly tested: readonly string[];
  private readonly treatments = new Map<string, Treatment>();
  private readonly disguisers = new Map<string, Disguiser>();

  constructor(rules: MapperRules, table: Table, bearers: Bearers | undefined, hashKey: string | undefined) {
    this.table = table;
    this.bearers = bearers;
    for (const { name: column } of table.columns) {
      const treatment = this.gather(rules, column);
      if (treatment) this.treatments.set(column, treatment);
      if (treatment?.disguises.length && !treatment.excluded)
        this.disguisers.set(column, disguiserOf(treatment.disguises, hashKey));
    }
    this.condition =
      rules.condition &&
      mapTests(rules.condition, (test) => {
        const name = columnMeant(test.column, table, bearers);
        const column = table.columns.find((column) => column.name === name);
        return column ? typedTest(test, column, table) : test;
      });
    this.tested = testedColumns(this.condition);
  }

  get record(): ShapeRecord | undefined {
    const hidden = [...this.treatments]
      .filter(([, treatment]) => hidesValues(treatment))
      .map(
        ([column, { excluded }]) => [column, excluded ? EXCLUDED : signatureOf(this.disguisers.get(column)!)] as const,
      );
    if (this.condition) return { hidden, filter: shortHash(JSON.stringify(this.condition)) };
    return hidden.length > 0 ? { hidden } : undefined;
  }

  /** Whether it changes no value and drops no row. */
  get isTransparent(): boolean {
    return this.disguisers.size === 0 && !this.condition;
  }

  treatmentOf(column: string): Treatment {
    return this.treatments.get(column) ?? UNTREATED;
  }

  /** The column as its target is to have it. */
  wanted(column: WantedColumn): WantedColumn {
    const { name } = column;
    const { newName = name, suffix, disguises } = this.treatmentOf(name);
    const typed: WantedColumn = disguises.length > 0 ? { name, type: { kind: "text" }, sourceType: "text" } : column;
    return newName + suffix === name ? typed : { ...typed, as: newName + suffix };
  }

  /** Disguises a stamped batch's values, and keeps its notes from showing what its cells do not. */
  conceal(batch: Batch, { columns }: Target): void {
    for (const [place, { source }] of this.treatments.size > 0 ? columns.entries() : []) {
      if (source === null) continue;
      const disguiser = this.disguisers.get(source);
      if (disguiser) disguiseColumn(batch, place, disguiser);
      if (this.treatmentOf(source).excluded)
        for (let row = 0; row < batch.rowCount; row++) batch.setText(row, place, null);
    }
    for (const [row, notes] of batch.fieldChanges) {
      const shown = notes.flatMap((note) => {
        if (note.reason === UNDECLARED_FIELD) return note;
        const field = columns.find(({ source }) => source === note.field)?.name;
        if (field === undefined || this.treatmentOf(note.field).excluded) return [];
        return this.disguisers.has(note.field)
          ? { field, change: note.change, reason: note.reason }
          : { ...note, field };
      });
      if (shown.length > 0) batch.fieldChanges.set(row, shown);
      else batch.fieldChanges.delete(row);
    }
  }

  /** A column is hidden by each name that it has borne. It is renamed only by the one that it is meant by. */
  private gather(rules: MapperRules, column: string): Treatment | undefined {
    const { table, bearers } = this;
    const borne = bearers?.renamed.flatMap((bearer) => (bearer.column === column ? bearer.name : [])) ?? [];
    const names = [...borne, column].filter((name) => rules.treatments.has(name));
    if (bearers?.withheld.includes(column)) return { ...UNTREATED, excluded: true };
    if (names.length === 0) return undefined;
    const all = names.map((name) => rules.treatmentOf(name));
    const { disguises, suffix } = all.find(({ disguises }) => disguises.length > 0) ?? UNTREATED;
    const { newName } = all.find((_, at) => columnMeant(names[at]!, table, bearers) === column) ?? UNTREATED;
    return { excluded: all.some(({ excluded }) => excluded), disguises, suffix, newName };
  }
}

/** The columns whose stored values differ from those that would be stored now. */
export function treatedAnew(
  before: ShapeRecord | undefined,
  after: ShapeRecord | undefined,
  columns: readonly (readonly [before: string, after: string])[],
): string[] {
  const [earlier, later] = [new Map(before?.hidden), new Map(after?.hidden)];
  return columns.flatMap(([from, to]) => (earlier.get(from) === later.get(to) ? [] : to));
}
