import type { NamingRules } from "@rowtide/core";

/** MySQL counts characters, so this is on the safe side. */
const MAX_NAME_BYTES = 64;
/** In the name of a table's file, each takes five bytes. */
const MOST_SPECIAL_CHARACTERS = 40;

/** A name holds no character past U+FFFF, and does not end in white space. */
function legalName(name: string): string {
  return name.replace(/[\0\u{10000}-\u{10ffff}]|[ \t-\r]$|^#(?=mysql50#)/gu, "_");
}

function legalTableName(name: string): string {
  const special = /[^\w\u0080-\uffff]/g;
  return legalName((name.match(special)?.length ?? 0) > MOST_SPECIAL_CHARACTERS ? name.replace(special, "_") : name);
}

export function namingIn(database: string): NamingRules {
  return {
    defaultNamespace: database,
    maxTableBytes: MAX_NAME_BYTES,
    maxColumnBytes: MAX_NAME_BYTES,
    // That depends on the server, and a dump may move to another.
    tablesIgnoreCase: true,
    columnsIgnoreCase: true,
    columnsIgnoreAllCase: true,
    reservedNamespaces: ["mysql", "sys", "information_schema", "performance_schema"],
    reservedColumns: ["db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"],
    legalTableName,
    legalName,
  };
}
