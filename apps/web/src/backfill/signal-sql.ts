import { fullName, type Named } from "../streams/selection.ts";

/** Always quoted, since the plainest name may be a keyword. */
function tableIn(sourceType: string, { namespace, name }: Named): string {
  const quote = sourceType === "mysql" ? "`" : '"';
  return [namespace, name]
    .filter(Boolean)
    .map((part) => quote + part.replaceAll(quote, quote + quote) + quote)
    .join(".");
}

function textIn(sourceType: string, text: string): string {
  return `'${text.replace(sourceType === "mysql" ? /['\\]/g : /'/g, "$&$&")}'`;
}

export function createSignalTable(sourceType: string, table: Named): string {
  return `CREATE TABLE ${tableIn(sourceType, table)} (id varchar(64) PRIMARY KEY, type varchar(32) NOT NULL, data text);`;
}

export function sendSignal(sourceType: string, table: Named, stream: Named): string {
  const id = sourceType === "mysql" ? "UUID()" : "gen_random_uuid()";
  const data = JSON.stringify({ "data-collections": [fullName(stream)] });
  return `INSERT INTO ${tableIn(sourceType, table)} (id, type, data)\nVALUES (${id}, 'execute-snapshot', ${textIn(sourceType, data)});`;
}
