import { type Completion, type CompletionContext, type CompletionSource, ifNotIn } from "@codemirror/autocomplete";
import { PostgreSQL, schemaCompletionSource } from "@codemirror/lang-sql";
import { quoted } from "./sql-names.ts";

export interface CompletedTable {
  readonly namespace?: string;
  readonly name: string;
  readonly sourceName: string;
  readonly columns: readonly { readonly name: string; readonly type: string }[];
}

/** What a view can use. The dialect's own list would bury the names under hundreds of words that it cannot. */
const WORDS: readonly Completion[] = [
  ..."SELECT,DISTINCT,FROM,JOIN,LEFT JOIN,USING,WHERE,GROUP BY,HAVING,UNION ALL,CASE,WHEN,THEN,ELSE,IS NULL,IS NOT NULL,BETWEEN,LIKE,ILIKE"
    .split(",")
    .map((label) => ({ label, boost: -2 })),
  ...["count", "sum", "avg", "min", "max", "coalesce"].map((label) => ({ label, detail: "function", boost: -1 })),
];

const named = (label: string, detail: string): Completion => ({ label, apply: quoted(label), detail });
const columnsOf = ({ columns }: CompletedTable): Completion[] => columns.map(({ name, type }) => named(name, type));
/** The library reads a dot in a key as a step down. */
const escaped = (name: string): string => name.replaceAll(".", "\\.");

export interface Known {
  readonly tables: readonly CompletedTable[];
  /** Those that the SQL reads, under its names for them. */
  readonly inputs: readonly CompletedTable[];
}

/** Every table, and a table's columns after its name or alias. */
function completeTables(context: CompletionContext, { tables, inputs }: Known): ReturnType<CompletionSource> {
  const entries = [...tables, ...inputs].flatMap((table) => {
    const entry = { self: named(table.name, table.sourceName), children: columnsOf(table) };
    const name = escaped(table.name);
    return (table.namespace ? [name, `${escaped(table.namespace)}.${name}`] : [name]).map((key) => [key, entry]);
  });
  return schemaCompletionSource({ dialect: PostgreSQL, schema: Object.fromEntries(entries) })(context);
}

/** The inputs' columns and SQL's words, where nothing qualifies them. */
function completeBare(context: CompletionContext, { inputs }: Known): ReturnType<CompletionSource> {
  const word = context.matchBefore(/[\w."]*/)!;
  if (/^\d|[."]/.test(word.text) || (word.text === "" && !context.explicit)) return null;
  const columns = new Map(inputs.flatMap(columnsOf).map((column) => [column.label, column]));
  return { from: word.from, options: [...columns.values(), ...WORDS], validFor: /^\w*$/ };
}

export function completionsFor(known: () => Known): CompletionSource[] {
  return [completeTables, completeBare].map((complete) =>
    ifNotIn(["String", "LineComment", "BlockComment"], (context) => complete(context, known())),
  );
}
