import type { StreamProperties, ViewInput, ViewInputRequest } from "@rowtide/control/api-types";
import type { Named } from "../streams/selection.ts";
import { type Mention, spellingOf, tablesNamedIn } from "./sql-names.ts";

/** A table of a source, or another view, that a view can read. */
export interface Table extends Named {
  readonly sourceId: string;
  readonly sourceName: string;
  readonly sourceType: string;
  readonly columns: StreamProperties["columns"];
}

/** A name in the SQL, and what it stands for. */
export interface Input {
  readonly mention: Mention;
  /** Undefined while no table has the name, or several have. */
  readonly table: Table | undefined;
  readonly candidates: readonly Table[];
}

/** The tables that the user has chosen, or the stored view has, by the SQL's spelling. */
export type Picks = ReadonlyMap<string, Table>;

export function tableKey({ sourceId, namespace, name }: Named & { readonly sourceId: string }): string {
  return JSON.stringify([sourceId, namespace, name]);
}

/** SQL folds a bare name to lower case, while Db2's tables, and many of MySQL's, have capitals. */
function candidatesFor({ namespace, name }: Mention, tables: readonly Table[]): Table[] {
  const matching = (form: (text: string) => string): Table[] =>
    tables.filter((table) => form(table.name) === name && (!namespace || form(table.namespace) === namespace));
  const exact = matching((text) => text);
  return exact.length > 0 ? exact : matching((text) => text.toLowerCase());
}

export function inputsOf(sql: string, tables: readonly Table[], picks: Picks): Input[] {
  return tablesNamedIn(sql).map((mention) => {
    const candidates = candidatesFor(mention, tables);
    const pick = picks.get(spellingOf(mention));
    // A stored pick knows no columns, and still holds while its source cannot be reached.
    const picked = pick && (tables.find((table) => tableKey(table) === tableKey(pick)) ?? pick);
    return { mention, candidates, table: picked ?? (candidates.length === 1 ? candidates[0] : undefined) };
  });
}

export function storedPicks(inputs: readonly ViewInput[]): Picks {
  return new Map(
    inputs.flatMap((input) => {
      const name = input.as ?? input.name;
      const spellings = [{ name }, { name, namespace: input.namespace }].map(spellingOf);
      return spellings.map((spelling) => [spelling, { ...input, columns: [] }] as const);
    }),
  );
}

/** The inputs as the API takes them. A table that the SQL spells in two ways is one input. */
export function toInputRequests(inputs: readonly Input[]): ViewInputRequest[] {
  const requests = inputs.flatMap(({ mention, table }) => {
    if (!table) return [];
    const { sourceId, namespace, name } = table;
    return { sourceId, namespace, name, as: mention.name === name ? undefined : mention.name };
  });
  return [...new Map(requests.map((request) => [JSON.stringify(request), request])).values()];
}
