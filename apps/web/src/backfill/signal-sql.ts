import type { Traits } from "@rowtide/control/api-types";
import { fullName, type Named } from "../streams/selection.ts";

export type Dialect = Traits["signalDialect"];

/** Always quoted, since the plainest name may be a keyword. */
function tableIn(dialect: Dialect, { namespace, name }: Named): string {
  const quote = dialect === "backticks" ? "`" : '"';
  return [namespace, name]
    .filter(Boolean)
    .map((part) => quote + part.replaceAll(quote, quote + quote) + quote)
    .join(".");
}

function textIn(dialect: Dialect, text: string): string {
  return `'${text.replace(dialect === "backticks" ? /['\\]/g : /'/g, "$&$&")}'`;
}

export function createSignalTable(dialect: Dialect, table: Named): string {
  return `CREATE TABLE ${tableIn(dialect, table)} (id varchar(64) PRIMARY KEY, type varchar(32) NOT NULL, data text);`;
}

export function sendSignal(dialect: Dialect, table: Named, stream: Named): string {
  const id = dialect === "backticks" ? "UUID()" : "gen_random_uuid()";
  const data = JSON.stringify({ "data-collections": [fullName(stream)] });
  return `INSERT INTO ${tableIn(dialect, table)} (id, type, data)\nVALUES (${id}, 'execute-snapshot', ${textIn(dialect, data)});`;
}
