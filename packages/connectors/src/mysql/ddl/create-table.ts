import type { TableName } from "@rowtide/core";
import { TokenReader, tokenize } from "./sql-tokens.ts";

export interface ForeignKey {
  readonly columns: readonly string[];
  readonly parent: TableName;
  readonly parentColumns: readonly string[];
  /** What happens to the child's rows when their parent is deleted. */
  readonly onDelete: "nothing" | "deleted" | "updated";
  readonly followsUpdates: boolean;
}

/** What only SHOW CREATE TABLE tells a user who may do no more than read. */
export interface TableDeclaration {
  /** In order, invisible ones included. */
  readonly columns: readonly string[];
  readonly key: readonly string[];
  readonly foreignKeys: readonly ForeignKey[];
  /** MariaDB's JSON is a text column with a check. */
  readonly jsonColumns: readonly string[];
  readonly versioned: boolean;
}

export function parseCreateTable(sql: string, database: string): TableDeclaration {
  const reader = new TokenReader(tokenize(sql));
  const columns: string[] = [];
  const jsonColumns: string[] = [];
  const foreignKeys: ForeignKey[] = [];
  let key: string[] = [];
  reader.seek("(");
  for (const part of reader.list()) {
    if (part.peek() === "") {
      const name = part.next();
      columns.push(name);
      const checked = part.seek("CHECK", "(", "JSON_VALID", "(") && part.next() === name && part.accept(")", ")");
      if (checked) jsonColumns.push(name);
    } else if (part.accept("PRIMARY", "KEY")) key = part.nameList();
    else if (part.seek("FOREIGN", "KEY")) foreignKeys.push(parseForeignKey(part, database));
  }
  return { columns, key, foreignKeys, jsonColumns, versioned: reader.seek("WITH", "SYSTEM", "VERSIONING") };
}

function parseForeignKey(reader: TokenReader, database: string): ForeignKey {
  const columns = reader.nameList();
  reader.seek("REFERENCES");
  const parent = reader.tableName(database);
  const parentColumns = reader.nameList();
  const action = (event: string): string => {
    const actions = new TokenReader(reader.rest());
    actions.seek("ON", event);
    return actions.peek();
  };
  const onDelete = action("DELETE");
  return {
    columns,
    parent,
    parentColumns,
    onDelete: onDelete === "CASCADE" ? "deleted" : onDelete === "SET" ? "updated" : "nothing",
    followsUpdates: ["CASCADE", "SET"].includes(action("UPDATE")),
  };
}
