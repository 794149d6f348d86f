import {
  type Condition,
  displayName,
  type FilterOperation,
  isIncremental,
  type Mapper,
  quoteName,
  RowtideError,
  type StreamSettings,
  type Table,
} from "@rowtide/core";
import { testedColumns, typedTest } from "../filters/condition.ts";
import { readCondition, type Span, type Test } from "../filters/syntax.ts";
import { findColumn, namesOf } from "../rows/columns.ts";
import { outboxFields } from "./outbox.ts";

export type Disguise = Extract<Mapper, { type: "hashing" | "masking" }>;

/** All that a stream's mappers do to one column. */
export interface Treatment {
  readonly excluded: boolean;
  readonly disguises: readonly Disguise[];
  readonly newName?: string;
  readonly suffix: string;
}

export const UNTREATED: Treatment = { excluded: false, disguises: [], suffix: "" };

export function hidesValues({ excluded, disguises }: Treatment): boolean {
  return excluded || disguises.length > 0;
}

export function invalidMapper(problem: string, hint: string): RowtideError {
  return new RowtideError("MAPPER_INVALID", problem, { hint });
}

/** A list of mappers, gathered by the source's columns that they concern. */
export class MapperRules {
  /** The same mappers. Where a table was given, they name its columns exactly. */
  readonly mappers: readonly Mapper[];
  readonly treatments = new Map<string, Treatment>();
  private readonly conditions: Condition[] = [];
  /** The source's names by those that mappers have given. */
  private readonly sources = new Map<string, string>();
  private readonly table: Table | undefined;
  private readonly selected: readonly string[] | undefined;

  /** With a table, it checks the mappers against it. */
  constructor({ mappers = [], selectedFields }: Pick<StreamSettings, "mappers" | "selectedFields">, table?: Table) {
    this.table = table;
    this.selected = selectedFields;
    this.mappers = mappers.map((mapper) => this.take(mapper));
  }

  /** The rows to keep, by the source's names and with the values as they were typed. */
  get condition(): Condition | undefined {
    return this.conditions.length > 0 ? { kind: "and", conditions: this.conditions } : undefined;
  }

  sourceOf(name: string): string {
    return this.sources.get(name) ?? name;
  }

  treatmentOf(source: string): Treatment {
    return this.treatments.get(source) ?? UNTREATED;
  }

  /** The exact spelling of a name that the source or a mapper gave. */
  spell(typed: string): string {
    const { table } = this;
    return table ? findColumn(table, typed, [...new Set([...namesOf(table.columns), ...this.sources.keys()])]) : typed;
  }

  isDelivered(source: string): boolean {
    return !this.treatmentOf(source).excluded && (this.selected?.includes(source) ?? true);
  }

  private take(mapper: Mapper): Mapper {
    if (mapper.type === "row-filtering") {
      const { where, conditions } = mapper.mapperConfiguration;
      const given = conditions ? { conditions: this.takeOperation(conditions) } : { where: this.takeWhere(where!) };
      return { ...mapper, mapperConfiguration: given };
    }
    if (mapper.type === "field-renaming") {
      const { newFieldName } = mapper.mapperConfiguration;
      const originalFieldName = this.spell(mapper.mapperConfiguration.originalFieldName);
      this.treat(originalFieldName, () => ({ newName: newFieldName, suffix: "" }));
      return { ...mapper, mapperConfiguration: { originalFieldName, newFieldName } };
    }
    const targetField = this.spell(mapper.mapperConfiguration.targetField);
    const added = (mapper.type === "hashing" && mapper.mapperConfiguration.fieldNameSuffix) || "";
    this.treat(targetField, ({ disguises, suffix }) =>
      mapper.type === "field-filtering"
        ? { excluded: true }
        : { disguises: [...disguises, mapper], suffix: suffix + added },
    );
    return { ...mapper, mapperConfiguration: { ...mapper.mapperConfiguration, targetField } };
  }

  private treat(name: string, change: (earlier: Treatment) => Partial<Treatment>): void {
    const source = this.sourceOf(name);
    const [earlier, formerName] = [this.treatmentOf(source), this.nameOf(source)];
    this.treatments.set(source, { ...earlier, ...change(earlier) });
    const newName = this.nameOf(source);
    if (newName === formerName) return;
    const holds = (other: string): boolean =>
      other !== source && this.isDelivered(other) && this.nameOf(other) === newName;
    if (this.table && namesOf(this.table.columns).some(holds)) {
      const problem = `${name} of ${displayName(this.table)} cannot be called ${newName}, as another column is.`;
      throw invalidMapper(problem, "Choose another name, or first rename or exclude the other column.");
    }
    this.sources.set(newName, source);
  }

  private nameOf(source: string): string {
    const { newName = source, suffix } = this.treatmentOf(source);
    return newName + suffix;
  }

  private takeWhere(where: string): string {
    const respelled = new Map<Span, string>();
    const condition = readCondition(where, (test, span) => {
      const column = this.spell(test.column);
      if (column !== test.column) respelled.set(span, /^[a-z_]\w*$/i.test(column) ? column : quoteName(column));
      return this.ofSource({ ...test, column }, span.start);
    });
    this.conditions.push(condition);
    return [...respelled].reduceRight(
      (text, [{ start, end }, name]) => text.slice(0, start) + name + text.slice(end),
      where,
    );
  }

  private takeOperation(typed: FilterOperation): FilterOperation {
    const respell = (one: FilterOperation): FilterOperation =>
      one.type === "NOT"
        ? { ...one, conditions: one.conditions.map(respell) }
        : { ...one, fieldName: this.spell(one.fieldName) };
    const meaning = (one: FilterOperation): Condition => {
      if (one.type === "NOT")
        return { kind: "not", condition: { kind: "or", conditions: one.conditions.map(meaning) } };
      const equal = this.ofSource({
        kind: "compare",
        column: one.fieldName,
        operator: "=",
        value: one.comparisonValue,
      });
      // Unlike in SQL, null is simply not equal, so that NOT keeps its row.
      return {
        kind: "and",
        conditions: [{ kind: "not", condition: { kind: "is-null", column: equal.column } }, equal],
      };
    };
    const operation = respell(typed);
    this.conditions.push(meaning(operation));
    return operation;
  }

  private ofSource(test: Test, position?: number): Test {
    const { table } = this;
    const column = this.sourceOf(test.column);
    if (table) {
      if (this.treatmentOf(column).suffix && test.column === this.nameOf(column)) {
        const problem = `A filter of ${displayName(table)} cannot test the hashes in ${test.column}.`;
        throw invalidMapper(problem, `Test the source's values in ${column}.`);
      }
      typedTest(test, table.columns.find(({ name }) => name === column)!, table, position);
    }
    return { ...test, column };
  }
}

/** The source's columns that a stream cannot work without: those that it filters by, or makes messages of. */
export function neededColumns({ outbox }: StreamSettings, rules: MapperRules): string[] {
  return [...testedColumns(rules.condition), ...outboxFields(outbox).map((name) => rules.sourceOf(name))];
}

/** Every column of the source that a stream's settings name. */
export function namedColumns(stream: StreamSettings): string[] {
  const { cursorField, primaryKey = [], selectedFields = [] } = stream;
  const rules = new MapperRules(stream);
  const mapped = [...rules.treatments.keys(), ...neededColumns(stream, rules)];
  return [...new Set([...(cursorField ? [cursorField] : []), ...primaryKey, ...selectedFields, ...mapped])];
}

/** Throws if the mappers take from a stream's key or cursor what the stream needs of it. */
export function requireIdentity(
  stream: StreamSettings,
  key: readonly string[],
  treatmentOf: (column: string) => Treatment,
): void {
  const refuse = (column: string, role: string, hint: string): never => {
    throw invalidMapper(`${column} is ${role} of ${displayName(stream)}, which cannot do without its values.`, hint);
  };
  for (const column of key) {
    const { excluded, disguises } = treatmentOf(column);
    const isLost = excluded ? isIncremental(stream.syncMode) : disguises.some(({ type }) => type === "masking");
    if (isLost) refuse(column, "in the key", "Hash it instead. A hashed key still tells the rows apart.");
  }
  if (stream.cursorField && hidesValues(treatmentOf(stream.cursorField)))
    refuse(stream.cursorField, "the cursor", "Choose another cursor, or leave this column as it is.");
}
